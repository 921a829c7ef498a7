kind: conversation
name: moot
setting: Four neighbours discuss the old mill.
agents:
  - {id: ann, persona: A baker., memories: [The mill flooded in spring.]}
  - {id: bob, persona: A bus driver.}
  - {id: cat, persona: A student.}
  - {id: dev, persona: A retired judge.}
routing: oracle
limits: {turns: 5}
