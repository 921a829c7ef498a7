kind: society
name: naming-game
description: >-
  24 agents meet in pairs and are rewarded for picking the same name. Each remembers its last five
  meetings and nothing else. `meeting.success` shows whether a shared convention arises.
setting: >-
  You play a game with one partner after another. You each pick a name, unseen. If you pick the
  same name you both win 100 points, and if not you both lose 50. Win as many points as you can.
agents: {generate: {count: 24}}
network: {type: complete}
rounds: 30

data:
  names: [Bako, Dimu, Fela, Goti, Kesh, Lumo, Nira, Pavo, Suti, Zeno]

phases:
  - talk:
      id: meeting
      protocol:
        start: met
        states:
          met:
            pick:
              to: parted
              poll: {ask: Which name do you pick?, options: data.names}
              let:
                payoff: 100 if me.pick == other.pick else -50
                points: (me.points or 0) + payoff
          parted: {}
      outcome:
        success: last.pick.answers | values | unique | length == 1
      remember:
        keep: 5
        text: "Round {{ round }}: you picked {{ me.pick }} and your partner picked {{ other.pick }}, for {{ me.payoff }} points."
