kind: society
name: village
agents: {generate: {count: 4, traits: {age: {min: 18, max: 90}}}}
network: {type: complete}
rounds: 2
phases:
  - broadcast: {text: The mill is for sale.}
  - talk: {turns: 2}
  - reflect: {rounds: [2]}
  - poll: {id: vote, ask: Should the town buy the mill?, options: [yes, no]}
