"""Prompts and Hugging Face models in multi-label and tagging tasks."""

import pytest
from chat_server import chat_server, completion  # noqa: F401
from hub_models import TEXT_ENCODER, available

import weaklabel as wl
from weaklabel.sources.llm.lists import LabelReader, MentionReader
from weaklabel.sources.llm.replies import Reply
from weaklabel.sources.task_sets import MultiLabelSources, TaggingSources

LABELS = ("billing", "delivery", "food quality")
TEXT = "😀 None of Zoë Smith's SMITH, Inc. left New York for York, Straße 5 or the U.S. No NO."


def prompt(**options):
    return wl.PromptSource("judge", "small", "{text}", **options)


def judged(reply, classes=LABELS, cut=False, **options):
    marks, _ = LabelReader(prompt(**options), classes)(Reply(reply, cut=cut), "")
    return marks and "".join(classes[code][0] + "-+"[vote] for code, vote in marks)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Billing and delivery.", "b+d+f-"),
        ("The labels are: billing, delivery", "b+d+f-"),
        ("1. **Billing**\n2. food_quality", "b+d-f+"),
        ('```json\n{"labels": ["billing"]}\n```', "b+d-f-"),
        ("['billing', 'delivery']", "b+d+f-"),
        ("<think>delivery?</think>billing", "b+d-f-"),
        ("billing, refunds", "b+d-f-"),
        ("None", "b-d-f-"),
        ("[]", "b-d-f-"),
        ("billing: yes\ndelivery: no", "b+d-"),
        ('{"billing": true}\n{"delivery": 0.1}', "b+d-"),
        ("This is about billing and delivery.", "d+f-"),
        ("billing, maybe food quality", "b+d-"),
        ("not billing", None),
        ("No idea", None),
        ("yes", None),
        ("", None),
    ],
)
def test_a_reply_says_of_each_label_only_what_it_plainly_does(reply, expected):
    assert judged(reply) == expected


def test_a_yes_or_no_is_about_the_mapped_label_or_the_only_one():
    assert [judged(reply, mapping={"yes": "delivery"}) for reply in ("Yes.", "No, it is not")] == ["d+", "d-"]
    assert [judged(reply, ("toxic",), cut=True) for reply in ("yes", "no")] == ["t+", "t-"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('[{"text": "Zoë Smith", "label": "PER"}, {"text": "Paris", "label": "loc"}]', ["Zoë Smith p"]),
        ('{"per": ["zoe\u0308 smith"], "loc": ["York", "New York"]}', ["Zoë Smith p", "New York l", "York l"]),
        ('{"text": "Zoë", "type": "per"}\n{"text": "New York", "type": "loc"}', ["Zoë p", "New York l"]),
        ("[('Zoë', 'per'), ('New York', 'loc')]", ["Zoë p", "New York l"]),
        ("PER: Zoë.\nLOC: New York, U.S.\nORG: None", ["Zoë p", "New York l", "U.S. l"]),
        ("Entities:\n- SMITH, Inc. (ORG)\n- STRASSE 5: loc", ["SMITH, Inc. o", "Straße 5 l"]),
        ("| Mention | Type |\n|---|---|\n| New York | LOC |", ["New York l"]),
        ("ORG: NO", ["NO o"]),
        ("None.", []),
        ("No", []),
        ('{"entities": []}', []),
        ("Paris: LOC", None),
        ("Yor: LOC", None),
        ('{"text": "Zoë", "type": "per"}\n{"text": "New Y', None),
        ("I can't do that", None),
    ],
)
def test_a_mention_is_marked_wherever_it_stands_in_the_text_as_whole_words(reply, expected):
    spans, _ = MentionReader(prompt(), ("per", "loc", "org"))(Reply(reply), TEXT)
    assert (spans and [f"{TEXT[start:end]} {'plo'[code]}" for start, end, code in spans]) == expected


def test_a_prompt_reads_the_rows_that_it_answers_and_tells_what_it_made_up(server, tmp_path):
    replies = {"😀 Flu, then flu": "flu\nmeasles", "None were ill": "None", "A cough": "I will not", " ": None}
    replies["A cold and a rash"] = completion("cold", finish="length")
    server.answer, rules = replies.get, TaggingSources([prompt()], ["disease"])
    for _ in range(2):
        with pytest.warns(wl.WeaklabelWarning) as told:
            votes, seen_by = rules.apply(list(replies), return_seen_by=True)
        assert votes[["row", "start", "end"]].to_numpy().tolist() == [[0, 2, 5], [0, 12, 15]]
        assert (seen_by, len(server.asked)) == ([("judge",), ("judge",), (), (), ()], 4)
        unread, made_up = (str(warning.message) for warning in told)
        assert "on 2 rows" in unread
        assert "cut short" in unread
        assert "'measles' (1)" in made_up
    rules.save(tmp_path / "saved")
    with pytest.raises(wl.WeaklabelError, match="came from a file"):
        wl.load(tmp_path / "saved").apply(["new"])


def test_a_list_of_labels_that_was_cut_short_says_nothing_of_the_rest(server):
    server.answer = lambda text: completion("billing", finish=text)
    votes = MultiLabelSources([prompt()], LABELS).apply(["stop", "length"])
    assert votes.groupby("row")["present"].agg(list).tolist() == [[True, False, False], [True]]


def tiny(folder, kind, labels, **options):
    """A network with no layers, so that a token's label depends on that token alone."""
    transformers = pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(available(TEXT_ENCODER), model_max_length=16)
    sizes = {"hidden_size": len(labels), "num_hidden_layers": 0, "num_attention_heads": 1}
    network = getattr(transformers, kind)(transformers.BertConfig(**sizes, id2label=dict(enumerate(labels)), **options))
    tokenizer.save_pretrained(folder)
    return tokenizer, network.requires_grad_(False)


def test_a_token_classifier_marks_whole_words_all_through_a_long_text(tmp_path):
    labels = ["O", "B-LOC", "I-LOC", "B-MISC"]
    tokenizer, network = tiny(tmp_path / "m", "BertForTokenClassification", labels)
    embeddings = network.bert.embeddings
    for part in embeddings.word_embeddings, embeddings.position_embeddings, embeddings.token_type_embeddings:
        part.weight.zero_()
    embeddings.word_embeddings.weight[:, 0] = 1
    for word, tag in {"new": 1, "york": 2, "zurich": 1, "french": 3}.items():
        embeddings.word_embeddings.weight[tokenizer.convert_tokens_to_ids(word), tag] = 9
    network.classifier.weight.zero_().fill_diagonal_(5)
    network.save_pretrained(tmp_path / "m")
    source = wl.HuggingFaceSource("ner", tmp_path / "m", mapping={"LOC": "place", "MISC": None}, batch_size=3)
    texts = ["😀 ß French Zu\u0308richzq, to NEW  York. " * 20, "", "nothing"]
    TaggingSources([source], ["place"]).save(tmp_path / "saved")
    for _ in range(2):
        rules = wl.load(tmp_path / "saved", trust_code=True)
        votes, seen_by = rules.apply(texts, cache=tmp_path / "cache", return_seen_by=True)
        found = [texts[0][start:end] for start, end in zip(votes.start, votes.end, strict=True)]
        assert (found, seen_by) == (["Zu\u0308richzq", "NEW  York"] * 20, [("ner",), (), ("ner",)])
    with pytest.raises(wl.WeaklabelError, match=r"Source 'ner'.*'LOC' is none of"):
        TaggingSources([wl.HuggingFaceSource("ner", tmp_path / "m")], ["place"])


def test_a_multilabel_hub_model_votes_on_each_label_that_it_is_sure_of(tmp_path):
    labels = ["billing", "post", "food quality", "other"]
    _, network = tiny(tmp_path, "BertForSequenceClassification", labels, problem_type="multi_label_classification")
    network.classifier.bias.numpy()[:] = [3, -3, 0.5, 3]
    network.save_pretrained(tmp_path)
    source = wl.HuggingFaceSource("m", tmp_path, mapping={"post": "delivery", "other": None}, min_confidence=0.8)
    votes = MultiLabelSources([source], LABELS).apply(["", "a"])
    assert votes.to_numpy().tolist() == [[1, "m", "billing", True], [1, "m", "delivery", False]]
    with pytest.raises(wl.WeaklabelError, match="not a token classifier"):
        TaggingSources([source], LABELS)
