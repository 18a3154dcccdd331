import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calendarOf } from "../../src/measures/calendar.js";
import { declaredIn, parseConfig } from "../../src/runtime/config.js";
import { holidaysRunningOut } from "../../src/runtime/holidays.js";
import { HOUR } from "../../src/util/time.js";
import { onBothDatabases, scratchDirectory } from "../support/databases.js";
import { sensus, variablesFor } from "../support/program.js";
import { AGENT, World } from "../support/world.js";

const time = (text: string) => Date.parse(text) * 1000;
const config = (keys: string) => `settings:\n  calendar: { time_zone: Asia/Shanghai, hours: "09:00-18:00", ${keys} }\n`;
const ics = (...events: string[]) =>
  `BEGIN:VCALENDAR\n${events.map((lines, n) => `BEGIN:VEVENT\nUID:${n}\n${lines.replaceAll("|", "\n")}\nEND:VEVENT\n`).join("")}END:VCALENDAR\n`;
const HOLIDAY_CN = JSON.stringify({
  year: 2025,
  days: [
    { name: "国庆节", date: "2025-10-08", isOffDay: true },
    { name: "国庆节", date: "2025-10-11", isOffDay: false },
  ],
});

async function read(name: string, content: string | Buffer, keys = "") {
  const directory = scratchDirectory();
  writeFileSync(join(directory, name), content);
  const parsed = parseConfig(config(`holiday_files: [${name}], ${keys}`), directory);
  const { settings } = await declaredIn(parsed, time("2025-06-01"));
  return [settings?.calendar?.holidays.join(" "), settings?.calendar?.working_days?.join(" ")];
}

test("a wait on a worked Saturday counts", () => {
  const waited = (keys: string) =>
    calendarOf(parseConfig(config(keys)).settings ?? {}).between(
      time("2025-10-11T10:00+08:00"),
      time("2025-10-11T16:00+08:00"),
    ) / HOUR;
  expect([waited(""), waited("working_days: [2025-10-11]")]).toEqual([0, 6]);
});

test.for([
  [["DTSTART;VALUE=DATE:20251001|DTEND;VALUE=DATE:20251003"], "2025-10-01 2025-10-02", ""],
  [["DTSTART:20250930T160000Z|DTEND:20251001T160000Z"], "2025-10-01", ""],
  [["DTSTART;TZID=China Standard Time:20251001T000000|DURATION:P1D"], "2025-10-01", ""],
  [["DTSTART;VALUE=DATE:20251225|RRULE:FREQ=YEARLY|EXDATE;VALUE=DATE:20261225"], "2025-12-25 2027-12-25", ""],
  [["DTSTART;VALUE=DATE:20251127|RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;COUNT=2"], "2025-11-27 2026-11-26", ""],
  [["DTSTART:20251011T090000|DTEND:20251011T180000|SUMMARY:国庆节 补班"], "", "2025-10-11"],
  [
    [
      "DTSTART;VALUE=DATE:20251008|SUMMARY:Non-working day",
      "DTSTART;VALUE=DATE:20251011|SUMMARY:Special Working Day",
      "DTSTART;VALUE=DATE:20251031|DESCRIPTION:Observance",
      "DTSTART;VALUE=DATE:20251103|STATUS:CANCELLED",
      "DTSTART:20251104T140000|DTEND:20251104T150000",
    ],
    "2025-10-08",
    "2025-10-11",
  ],
  [
    [
      "DTSTART;VALUE=DATE:20251008|X-APPLE-SPECIAL-DAY:WORK-HOLIDAY",
      "DTSTART;VALUE=DATE:20251011|X-APPLE-SPECIAL-DAY:ALTERNATE-WORKDAY",
      "DTSTART;VALUE=DATE:20251023|SUMMARY:霜降",
    ],
    "2025-10-08",
    "2025-10-11",
  ],
] as const)("the events %j are the holidays %j and the worked days %j", async ([events, ...dates]) => {
  expect(await read("a.ics", `\ufeff${ics(...events).replaceAll("\n", " \r\n")}`)).toEqual(dates);
});

test("the calendar's own dates overrule a file's, and a bad file is named with its fault", async () => {
  expect(await read("a.json", HOLIDAY_CN, "holidays: [2025-10-11]")).toEqual(["2025-10-08 2025-10-11", ""]);
  for (const [name, content, fault] of [
    ["a.json", '{"days":[{"date":"2025-10-08"}]}', "a.json: days[0].isOffDay is required"],
    ["a.ics", Buffer.from(`\ufeff${ics()}`, "utf16le"), "a.ics: The text is not UTF-8"],
    ["a.ics", "<html>", "neither an iCalendar file"],
    ["a.ics", ics("DTSTART;VALUE=DATE:20251008").slice(0, -30), "not valid iCalendar"],
    ["a.ics", ics("DTSTART;VALUE=DATE:20251008|DTEND;VALUE=DATE:99991008"), "limit of 5000 days"],
    ["a.ics", ics("DTSTART;VALUE=DATE:20251008|RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"), "must repeat by year"],
  ] as const)
    await expect(read(name, content)).rejects.toThrow(fault);
});

test("holidays run out with their last year, and there is a month's notice", () => {
  const { calendar } = parseConfig(config("holidays: [2025-10-08]")).settings ?? {};
  expect(["2025-11-01", "2025-12-15", "2026-01-02"].map((now) => holidaysRunningOut(calendar, time(now)))).toEqual([
    undefined,
    expect.stringMatching(/run out this year.*Add those of 2026/),
    expect.stringMatching(/have run out.*Add those of 2026/),
  ]);
});

onBothDatabases((newDatabase) => {
  test("apply stores a file's dates, and doctor says that they have run out", async () => {
    const [cwd, database] = [scratchDirectory(), await newDatabase()];
    const run = async (command: string) => (await sensus([command], { cwd, env: variablesFor(database) })).stdout;
    writeFileSync(join(cwd, "2025.json"), HOLIDAY_CN);
    writeFileSync(join(cwd, "sensus.yaml"), config("holiday_files: [2025.json]"));
    expect(await run("apply")).toContain("change settings.calendar");
    const findings = await run("doctor");
    expect(findings).toContain("calendar: The holidays have run out: the last is 2025-10-08");
    expect(findings).not.toContain("not all in force");
    const { calendar } = await (await World.open(database)).runtime.getSettings(AGENT);
    writeFileSync(join(cwd, "sensus.yaml"), "\r\n");
    expect((await sensus(["apply"], { cwd, env: variablesFor(database) })).stderr).toContain("sensus.yaml is empty");
    expect([calendar?.holidays, calendar?.working_days]).toEqual([["2025-10-08"], ["2025-10-11"]]);
  });
});
