kind: conversation
name: third-place
description: >-
  A neighbour looks for a third place, somewhere to belong that is neither home nor work, with the
  community leader whose interests fit best. Try --set cast.seeker=tomas, or june.
setting: You meet at the town notice board.
sampling: {temperature: 0.5}
agents: {file: people/neighbours.yaml}

cast:
  seeker: noor
  helper: {from: leader, like: seeker}

data:
  places:
    Bread Club:
      about: neighbours bake together on Tuesday afternoons
      address: 14 Mill Lane
      next: Come at two on Tuesday and bring an apron.
    Canal Garden:
      about: people grow vegetables and cook lunch on Fridays
      address: 3 Towpath Walk
      next: Ask for me at the green gate on Friday at noon.
    Repair Cafe:
      about: volunteers fix lamps and radios on Saturday mornings
      address: 82 Foundry Street
      next: Turn up at ten on Saturday and I will find you a bench.
    Bike Shed:
      about: people rebuild old bikes for children on Wednesdays
      address: 5 Station Yard
      next: Drop in on Wednesday after lunch, in old clothes.
    Town Choir:
      about: anyone can sing on Thursday evenings, with no audition
      address: 21 Chapel Row
      next: Come at seven on Thursday and sit next to me.
    Games Night:
      about: small groups play board games on Monday evenings
      address: 9 Library Square
      next: Be there at half past six on Monday and I will save you a seat.
  knows:
    marisol: [Bread Club, Canal Garden]
    desmond: [Repair Cafe, Bike Shed]
    ingrid: [Town Choir, Games Night]

protocol:
  start: opening
  states:
    opening:
      ask:
        by: seeker
        to: exploring
        goal: Say that you know hardly anyone here, and ask where you could go to make friends.
    exploring:
      explore:
        by: helper
        to: answering
        max: 2
        goal: Ask {{ "when in the week they are free" if count.explore else "what hobbies they have" }}.
      present:
        by: helper
        to: reviewing
        when: last.share
        let:
          first: data.knows[me.id][0]
          second: data.knows[me.id][1]
        goal: >-
          Suggest two places: the {{ first }}, where {{ data.places[first].about }}, and the
          {{ second }}, where {{ data.places[second].about }}.
    answering:
      share:
        by: seeker
        to: exploring
        goal: Tell your neighbour {{ "when you are free" if count.share else "what you love doing" }}.
    reviewing:
      select:
        by: seeker
        to: closing
        fields:
          place: {options: "[last.present.first, last.present.second]"}
        goal: Say that you will join the {{ place }}, and why it suits you.
      query:
        by: seeker
        to: explaining
        max: 2
        goal: Ask one practical question about the {{ last.present.first }}.
    explaining:
      explain:
        by: helper
        to: reviewing
        goal: >-
          Answer the question. At the {{ last.present.first }},
          {{ data.places[last.present.first].about }}. It is free, and newcomers are welcome.
    closing:
      conclude:
        by: helper
        to: found
        text: >-
          The {{ last.select.place }} it is. You will find it at
          {{ data.places[last.select.place].address }}. {{ data.places[last.select.place].next }}
    found: {}

outcome:
  place: last.select.place
  address: data.places[last.select.place].address
  next_step: data.places[last.select.place].next
