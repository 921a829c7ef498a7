# Lean enough to run many times: the model picks moves and prices, and the words are scripted.
kind: conversation
name: haggle
setting: A used-car lot.
data: {sticker: 26000}
agents:
  - {id: buyer, name: Amra, persona: You want a car at a low price., private: {budget: 24000}}
  - {id: dealer, name: Dario, persona: You sell cars., private: {floor: 21000}}
protocol:
  start: opening
  states:
    opening:
      offer:
        by: dealer
        to: bidding
        let: {price: data.sticker}
        text: The car is ${{ price }}.
    bidding:
      bid:
        by: buyer
        to: answering
        goal: Bid less than he asks.
        fields:
          price: {type: integer, min: 18000, max: me.private.budget}
        text: I can pay ${{ price }}.
    answering:
      accept:
        by: dealer
        to: agreed
        when: last.bid.price >= me.private.floor
        let: {price: last.bid.price}
        goal: Sell at her price.
        text: It is yours.
      offer:
        by: dealer
        to: deciding
        goal: Name your last price.
        fields:
          price:
            type: integer
            min: "[me.private.floor, last.bid.price + 100] | max"
            max: data.sticker - 100
        text: My last price is ${{ price }}.
    deciding:
      accept:
        by: buyer
        to: agreed
        when: last.offer.price <= me.private.budget
        let: {price: last.offer.price}
        goal: Buy the car.
        text: I will take it.
      leave: {by: buyer, to: no_deal, goal: Go without a car., text: "No, thank you."}
    agreed: {}
    no_deal: {}
outcome:
  deal: state == "agreed"
  price: last.accept.price
  bid: last.bid.price
