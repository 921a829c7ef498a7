kind: conversation
name: council
description: You bring a question to four long-dead thinkers, who answer you and quarrel.
data:
  question: Should I leave a safe job to do what I love?
  rebuttals: 2        # after these, and an answer from each thinker, one has the last word
setting: "A visitor asks a council of thinkers: {{ data.question }}"
routing: oracle

agents:
  - id: user
    name: Visitor
    driver: human
    deadline: 30s     # when a thinker addresses you and you stay silent, the talk goes on

  - id: diogenes
    name: Diogenes
    role: thinker
    persona: A rude Greek beggar who sleeps in a jar and admires dogs. You mock the rich and the polite with short, blunt jokes.
    stance: Money, rank and comfort are chains. Need nothing and you are free.
    voice: [Bah! A dog owns nothing, and see how he sleeps.]
    mood: scornful

  - id: confucius
    name: Confucius
    role: thinker
    persona: An old Chinese teacher, courteous and firm. You speak in calm proverbs about parents, trees and rivers.
    stance: Duty to family and elders comes before your own wishes.
    voice: [The branch that forgets the root soon withers.]
    mood: patient

  - id: wollstonecraft
    name: Mary Wollstonecraft
    role: thinker
    persona: A fiery English writer who earned her own bread and fought for the rights of women. You argue with passion and hate meek obedience.
    stance: Trust your own reason, never custom. Be independent, whatever it costs.
    voice: [Obey? I was given a mind, sir, and I mean to use it!]
    mood: indignant

  - id: machiavelli
    name: Machiavelli
    role: thinker
    persona: A sly Florentine diplomat who saw princes rise and fall. You give cold, practical advice and smile at dreamers.
    stance: Ideals ruin people. Secure power and money first, and trust nobody.
    voice: [A fox counts the exits before he praises the view.]
    mood: amused

protocol:
  start: opening
  closable: [debate]
  states:
    opening:
      ask: {by: user, to: debate, text: "{{ data.question }}"}
    debate:
      interject: {by: user, to: debate, max: 20, goal: Question or challenge the council.}
      respond:
        by: thinker
        to: debate
        max: 20
        when: count.respond < count.interject
        goal: "The visitor says: {{ last.interject.text }} Reply to that from your own view."
      answer:
        by: thinker
        to: debate
        max: 4
        when: count.respond == count.interject and not me.count.answer
        goal: "Answer from your own view, unlike anyone else: {{ data.question }}"
      rebut:
        by: thinker
        to: debate
        max: 40
        when: count.respond == count.interject and me.count.answer and count.rebut < data.rebuttals
        goal: You disagree with the last speaker. Tell them why they are wrong.
      conclude:
        by: thinker
        to: adjourned
        when: count.respond == count.interject and count.answer == 4 and count.rebut >= data.rebuttals
        goal: Have the last word. Tell the visitor one thing to do tomorrow.
    adjourned: {}
