// Loaded before a server, to show that the race test fails without the tenant's lock.
import pg from "pg";

const { query } = pg.Client.prototype;
pg.Client.prototype.query = function (config, ...rest) {
  const unlocked = config.text ? { ...config, text: config.text.replace("FOR UPDATE", "") } : config;
  return query.call(this, unlocked, ...rest);
};
