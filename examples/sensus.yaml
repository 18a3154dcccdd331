# Try it with `sensus rules backtest --file examples/sensus.yaml`, and store it with `sensus apply examples/sensus.yaml`.
settings:
  calendar:
    time_zone: Europe/Berlin
    hours: "09:00-17:00"
    holidays: ["2026-12-24", "2026-12-25"]

rules:
  - rule_id: slow-build
    name: Builds are slow
    signal_type: software.build_slow
    severity: warning
    applies_to: { metric: software.build_time, unit: minute, roll_up_to: organization.team }
    condition: { kind: threshold, operator: gt, value: 10 }

  - rule_id: no-deployments
    name: Nothing deployed
    signal_type: software.deployments_stopped
    severity: info
    condition: { kind: absence, event: software.deployment_finished, for: 10d, clock: working }
