kind: panel
name: sensor
description: A disk sensor sits on a panel with two models. Start sensor.py first.
agents:
  - id: disk-sensor
    name: Disk sensor
    driver: external
    deadline: 20s
  - name: Noor
    persona: A system administrator. You like to keep a fifth of every disk free.
  - name: Pavel
    persona: A researcher. You would rather store data twice than lose it once.
question:
  ask: Is there room on this machine for a 40 GB data set?
combine: synthesize
