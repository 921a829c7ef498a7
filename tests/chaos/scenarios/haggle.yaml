kind: conversation
name: haggle
setting: A bicycle is for sale. The tag says 500.
agents:
  - {id: seller, persona: A patient seller., private: {floor: 300}}
  - {id: buyer, persona: A careful buyer., private: {budget: 380}}
protocol:
  start: opening
  states:
    opening:
      inquire: {by: buyer, to: asked, goal: Ask for the best price.}
    asked:
      offer:
        by: seller
        to: offered
        goal: Name your price.
        fields: {price: {type: integer, min: me.private.floor, max: 500}}
    offered:
      decline: {by: buyer, to: asked, max: 3, goal: Ask for less.}
      accept: {by: buyer, to: agreed, when: last.offer.price <= me.private.budget, goal: Accept.}
      leave: {by: buyer, to: no_deal, when: count.offer >= 3, goal: Leave.}
    agreed: {}
    no_deal: {}
outcome:
  price: last.offer.price if state == "agreed" else none
