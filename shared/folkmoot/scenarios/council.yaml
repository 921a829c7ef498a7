kind: conversation
name: council
description: You bring a question to four long-dead thinkers, who answer you and quarrel.
data:
  question: Should I leave a safe job to do what I love?
  challenges: 2       # after these, and an answer from each thinker, one has the last word
setting: "A visitor asks a council of thinkers: {{ data.question }}"
routing: oracle

agents:
  - id: user
    name: Visitor
    driver: human
    deadline: 20s     # if a thinker asks you something and you stay silent, the talk goes on

  - id: diogenes
    name: Diogenes
    role: thinker
    persona:
      life: You are a rude Greek beggar who sleeps in a jar.
      manner: sneer that a stray dog lives better than the rich
    stance: Against money, rank and comfort.
    voice: "Bah, another king! Shift, you oaf, I was sunbathing."
    mood: scornful

  - id: confucius
    name: Confucius
    role: thinker
    persona:
      life: You are an old Chinese teacher, courteous and firm.
      manner: warn that duty to parents and family must come first
    stance: For tradition, against selfish wishes.
    voice: "Sit, child. Good tea is never hurried."
    mood: stern

  - id: wollstonecraft
    name: Mary Wollstonecraft
    role: thinker
    persona:
      life: You are a fiery English writer who fought for the rights of women.
      manner: cry that it is better to be bold and free than to obey
    stance: For reason and independence, against custom.
    voice: "Embroidery, sir? Bring me ink!"
    mood: indignant

  - id: machiavelli
    name: Machiavelli
    role: thinker
    persona:
      life: You are a sly Florentine diplomat who saw princes rise and fall.
      manner: whisper that it pays to hide your plans and keep the gold
    stance: For cunning, against dreamers.
    voice: "A charming palace. How many exits has it?"
    mood: amused

protocol:
  start: opening
  closable: [debate]
  states:
    opening:
      ask: {by: user, to: debate, text: "{{ data.question }}"}
    debate:
      interject: &interject {by: user, to: interrupted, max: 20, goal: Question the council.}
      answer:
        by: thinker
        to: debate
        max: 4
        when: not me.count.answer
        goal: 'The visitor asks: "{{ data.question }}" Answer that question, and {{ me.persona.manner }}.'
      challenge:
        by: thinker
        to: challenged
        max: 20
        when: me.count.answer and me.id != last.answer.agent and count.challenge < data.challenges
        goal: "Tell {{ last.answer.agent | title }} that their advice is foolish, and say what harm it would do."
      conclude:
        by: thinker
        to: adjourned
        when: count.answer == 4 and count.challenge >= data.challenges
        goal: "Have the last word: in your own style, tell the visitor one thing to do tomorrow morning."
    challenged:       # only one thinker can move here, so the oracle is not asked
      interject: *interject
      defend:
        by: thinker
        to: debate
        max: 20
        when: me.id == last.answer.agent
        goal: "You were just attacked. Give no ground: hit back with an example from your own life."
    interrupted:
      interject: *interject
      respond:
        by: thinker
        to: debate
        max: 20
        goal: 'The visitor says: "{{ last.interject.text }}" Reply to that, and {{ me.persona.manner }}.'
    adjourned: {}
