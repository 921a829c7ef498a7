"""The layouts that other tools write come out right, or are refused by name."""

import json
from pathlib import Path

import networkx as nx
import pytest

from folkmoot.errors import InputError
from folkmoot.loading.networks import read_network
from folkmoot.loading.personas import read_people
from folkmoot.loading.scenarios import load

IMPORT_IDS = ",".join(f'"{{""ImportId"":""{number}""}}"' for number in range(6))
CODES = "StartDate,IPAddress,ResponseId,LocationLatitude,Q1,gender\n"
WORDING = "Start Date,IP Address,Response ID,Location Latitude,How many bikes?,Your gender?\n"
ANSWERS = "2021-03-04,192.0.2.7,R_1,1.5,2,woman\n2021-03-05,192.0.2.8,R_2,2.5,0,man\n"
QUALTRICS = f"{CODES}{WORDING}{IMPORT_IDS}\n{ANSWERS}"
METADATA = ("StartDate", "IPAddress", "ResponseId", "LocationLatitude")


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "question"),
    [
        (QUALTRICS, "how many bikes?"),
        (CODES + WORDING + ANSWERS, "how many bikes?"),
        (CODES + ANSWERS, "q1"),
    ],
)
def test_a_qualtrics_export_has_the_wording_and_no_metadata(write, text, question):
    agents, reading = read_people(write("survey.csv", text))
    assert agents == [
        {"persona": {question: 2, "gender": "woman"}},
        {"persona": {question: 0, "gender": "man"}},
    ]
    assert (reading.details, reading.left_out) == ((question, "gender"), METADATA)


def test_an_ordinary_table_keeps_columns_that_a_survey_tool_also_has(write):
    [agent], _ = read_people(write("p.csv", "name,status,start_date,end_date\nAl,wed,May,June"))
    assert agent["persona"] == {"status": "wed", "start_date": "May", "end_date": "June"}


def test_a_second_header_row_names_the_parts_of_a_question(write):
    text = "RespondentID,Walk?,Pets:,\n,Response,cat,dog\n11,Yes,cat,\n12,No,,dog\n13,No,cat,dog\n"
    agents, reading = read_people(write("survey.csv", text))
    assert [agent["id"] for agent in agents] == ["11", "12", "13"]
    assert agents[2]["persona"] == {"walk?": "No", "pets: cat": "cat", "pets: dog": "dog"}
    assert reading.layout == "a survey export with 2 header rows"


def test_a_first_person_without_an_id_is_not_a_header(write):
    agents, _ = read_people(write("p.csv", "id,name\n,Al\n2,Bo\n"))
    assert [agent["name"] for agent in agents] == ["Al", "Bo"]


VILLAGE = {name: {"job": job} for name, job in (("Al Ito", "smith"), ("Bo Lund", "cook"))}


@pytest.mark.parametrize("key", ["town_people", "people", "NonPlayerCharacters"])
def test_people_are_found_among_other_settings(write, key):
    agents, reading = read_people(write("t.json", {"clock": {"hours": 3}, key: VILLAGE}))
    assert [agent["name"] for agent in agents] == list(VILLAGE)
    assert reading.left_out == ("clock",)


@pytest.mark.parametrize("key", [None, "people", "town_people"])
def test_people_by_name_may_differ_in_a_detail(write, key):
    people = VILLAGE | {"Cy Roy": {"job": "cook", "remarks": "new here"}}
    agents, _ = read_people(write("t.json", {"clock": 3, key: people} if key else people))
    assert [agent["name"] for agent in agents] == list(people)


@pytest.mark.parametrize("key", [None, "people", "town_people"])
def test_people_by_name_who_share_no_detail_are_pointed_out(write, caplog, key):
    people = {"Al Ito": {"job": "smith"}, "Bo Lund": {"town": "Ely"}}
    agents, _ = read_people(write("t.json", {"clock": 3, key: people} if key else people))
    assert len(agents) == 1
    assert "write each as `Al Ito: {persona: ...}`" in caplog.text


@pytest.mark.parametrize(
    "person",
    [
        {"background": {"summary": "A nurse.", "town": "Ely"}, "manner": {"summary": "Calm."}},
        {"Background": {"summary": "A nurse.", "town": "Ely"}, "Manner": {"summary": "Calm."}},
        {
            "jobs": [{"as": "cook", "years": 3}, {"as": "nurse"}],
            "pets": [{"a": 1, "b": 2}, {"a": 3}],
        },
    ],
)
def test_sections_that_share_a_key_are_one_person(write, person):
    agents, _ = read_people(write("t.json", person))
    assert [agent["persona"] for agent in agents] == [person]


def test_a_group_under_an_unknown_key_is_pointed_out(write, caplog):
    agents, _ = read_people(write("t.json", {"clock": 3, "villagers": VILLAGE}))
    assert len(agents) == 1
    assert "If `villagers` holds the people, rename it `people`" in caplog.text


def test_the_people_in_a_named_persons_life_are_details(write):
    person = {"profile": {"name": "Cy"}, "important_people": VILLAGE}
    assert read_people(write("p.json", person))[0] == [{"name": "Cy", "persona": person}]


@pytest.mark.parametrize("others", ["", "critic: {role: Critic, backstory: Sour., tools: []}"])
def test_a_crew_agent_takes_its_key_as_its_id(write, others):
    agents, _ = read_people(write("crew.yaml", "cook: {role: Cook, backstory: Calm.}\n" + others))
    assert [agent["id"] for agent in agents] == (["cook", "critic"] if others else ["cook"])


def test_a_character_card_is_its_character(write):
    data = {"name": "Al", "description": "{{char}} greets {{user}}.", "creator_notes": "Draft."}
    agents, reading = read_people(write("card.json", {"spec": "chara_card_v2", "data": data}))
    assert agents == [{"name": "Al", "persona": {"description": "Al greets the other person."}}]
    assert reading.left_out == ("creator_notes",)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Id,Label,group\n0,Al,a\n1,Bo,b", ["Al", "Bo"]),
        ("id,label\n0,calm\n1,calm", [None, None]),
        ("Id,Label,name\n0,x,Al\n1,y,Bo", ["Al", "Bo"]),
    ],
)
def test_a_label_is_a_name_only_in_a_table_of_nodes(write, text, names):
    agents, _ = read_people(write("nodes.csv", text))
    assert [(agent["id"], agent.get("name")) for agent in agents] == list(
        zip("01", names, strict=True)
    )


def test_roles_that_are_spelt_nearly_alike_are_pointed_out(write, caplog):
    read_people(write("p.csv", "name,role\nAl,voter\nBo,mayor\nCy,voter"))
    assert caplog.text == ""
    read_people(write("p.csv", "name,role\nAl,voter\nBo,Voter\nCy,voter."))
    assert "'voter', 'Voter', 'voter.', which count as different roles" in caplog.text


WEIGHTS = ["0,2,0,1", "2,0,3,0", "0,3,0,1", "1,0,1,0"]
BINARY = ["0,1,0,1", "1,0,1,0", "0,1,0,1", "1,0,1,0"]


def labelled(labels, corner=","):
    rows = (f"{label},{row}" for label, row in zip(labels, WEIGHTS, strict=True))
    return "\n".join([corner + ",".join(labels), *rows])


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (labelled("0123"), "0123"),
        (labelled("abcd"), "abcd"),
        (labelled("abcd").replace(",", "\t"), "abcd"),
        (labelled("abcd", corner="name,"), "abcd"),
        (labelled("abcd", corner=""), "abcd"),
        ("\n".join(["a,b,c,d", *WEIGHTS]), "abcd"),
        ("\n".join(WEIGHTS).replace(",", ".0 "), "0123"),
        (labelled("0123").replace("\n", ",\n") + ",", "0123"),
        (labelled("abcd").replace("\n", ",,\n") + ",,", "abcd"),
        (",\n".join(BINARY) + ",", "0123"),
        # A symmetric matrix has the same first row and first column, as labels would be.
        ("\n".join(BINARY), "0123"),
        ("\n".join(BINARY).replace("0", ""), "0123"),
        ("\n".join(WEIGHTS).replace("2", "0.2"), "0123"),
        (labelled("1234", corner="0,"), "1234"),
        (f"```csv\n{labelled('abcd')}\n```", "abcd"),
    ],
)
def test_each_cell_of_a_matrix_that_is_not_zero_is_a_tie(write, text, labels):
    network, reading = read_network(write("ties.csv", text))
    ties = [[labels[a], labels[b]] for a, b in ((0, 1), (0, 3), (1, 2), (2, 3))]
    assert network == {"nodes": list(labels), "edges": ties}
    assert reading.layout == "an adjacency matrix"


def test_a_matrix_whose_first_row_may_be_ids_or_weights_is_refused(write):
    with pytest.raises(InputError, match="may hold ids or weights"):
        read_network(write("ties.csv", "\n".join(WEIGHTS)))


@pytest.mark.parametrize("labels", ["0123", "abcd"])
def test_a_matrix_with_a_cell_that_is_no_number_is_refused(write, labels):
    text = labelled(labels).replace("2,0,3,0", "2,0,#REF!,0")
    with pytest.raises(InputError, match=f"'#REF!' in the row '{labels[1]}' is not a number"):
        read_network(write("ties.csv", text))


@pytest.mark.parametrize(
    "text",
    [
        ",g1,g2,g3,g4\nal,1,1,0,0\nbo,0,1,0,1",
        "who,choir,club\nal,2,0\nbo,0,5",
        ",g1,g2,g3\n0,1,1,0\n1,0,1,0",
    ],
)
def test_a_two_mode_matrix_is_refused(write, text):
    with pytest.raises(InputError, match=r"two-mode matrix.*source,target"):
        read_network(write("ties.csv", text))


def test_an_adjacency_list_is_read_once_it_is_named_as_one(write):
    text = "al;bo\nbo;cy;di\ned;al\n"
    with pytest.raises(InputError, match=r"adjacency list.*\.adjlist"):
        read_network(write("ties.csv", text))
    network, _ = read_network(write("ties.adjlist", text))
    assert sorted(map("-".join, network["edges"])) == ["al-bo", "al-ed", "bo-cy", "bo-di"]


@pytest.mark.parametrize(
    ("name", "generate"), [("g.gml", nx.generate_gml), ("g.net", nx.generate_pajek)]
)
def test_gml_and_pajek_are_read_or_refused(write, name, generate):
    text = "\n".join(generate(nx.path_graph(["al", "bo", "cy"])))
    assert read_network(write(name, text))[0]["edges"] == [["al", "bo"], ["bo", "cy"]]
    with pytest.raises(InputError, match="is not a valid"):
        read_network(write(name, text[:12]))


@pytest.mark.parametrize("gap", [" ", "\t", "\n"])
def test_gml_names_its_nodes_by_their_labels_if_they_have_any(write, gap):
    def edges(text):
        return read_network(write("g.gml", text.replace(" ", gap)))[0]["edges"]

    tie = 'edge [ source 1 target 2 label "knows" ]'
    labelled = 'node [ id 1 label "al" ] node [ id 2 label "bo" ]'
    assert edges(f"graph [ {labelled} {tie} ]") == [["al", "bo"]]
    assert edges(f"graph [ node [ id 1 ] node [ id 2 ] {tie} ]") == [["1", "2"]]


def test_graphml_keeps_the_order_of_its_ties(write):
    nodes = "".join(f'<node id="{node}"/>' for node in "abc")
    edges = '<edge source="c" target="b"/><edge source="b" target="a"/>'
    network, _ = read_network(
        write("g.graphml", f"<graphml><graph>{nodes}{edges}</graph></graphml>")
    )
    assert network["edges"] == [["c", "b"], ["b", "a"]]


SOCIETY = """
kind: society
agents: {file: people.csv}
network: {file: ties.csv}
phases: [{poll: {id: vote, ask: Build it, options: [yes, no]}}]
"""


def test_a_double_space_in_an_id_is_collapsed_in_both_files(write):
    write("people.csv", "Id,Label\nAl  Ito,Al\nBo Lund,Bo")
    write("ties.csv", "Source,Target\nAl  Ito,Bo Lund")
    assert load(write("s.yaml", SOCIETY)).scenario.network.edges == (("Al Ito", "Bo Lund"),)


def test_personas_and_check_say_what_will_reach_a_model(cli):
    Path("people.csv").write_bytes(QUALTRICS.replace("gender", "private.café").encode("cp850"))
    Path("ties.csv").write_text("0,1")
    Path("s.yaml").write_text(SOCIETY.replace("people.csv", "people.csv, encoding: cp850"))
    checked = cli("check", "s.yaml").stdout
    for shown in (cli("personas", "people.csv", "--encoding", "cp850").stderr, checked):
        said = " ".join(shown.split())
        assert "is read as a survey export with 3 header rows, in cp850 (people: 2)" in said
        assert "Reaches a model: how many bikes? Reaches only the agent's own model: café" in said
        assert f"Left out: {', '.join(METADATA)}" in said
    assert "ties.csv is read as an edge list" in checked
    [summary] = cli.json("check", "s.yaml")
    assert [file["counts"] for file in summary["files"]] == [{"people": 2}, {"nodes": 2, "ties": 1}]
