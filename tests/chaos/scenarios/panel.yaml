kind: panel
name: panel
agents: {generate: {count: 8, traits: {age: {min: 18, max: 90}}}}
question: {ask: Should the town buy the mill?, options: [yes, no]}
combine: vote
