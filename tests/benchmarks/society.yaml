kind: society
name: one-round
agents:
  generate:
    count: 1000
    traits: {age: {min: 18, max: 90}, area: {city: 0.6, rural: 0.4}}
network: {type: small_world, k: 4, p: 0.1}
rounds: 1
phases:
  - talk: {probability: 1, turns: 2}
  - poll: {id: vote, ask: Should the town build a library?, options: [yes, no]}
