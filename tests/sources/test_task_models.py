"""Prompts and Hugging Face models in multi-label and tagging tasks."""

import pytest
from chat_server import chat_server, completion  # noqa: F401
from hub_models import TEXT_ENCODER, available

import weaklabel as wl

LABELS = ("billing", "delivery", "food quality")


def prompt(**options):
    return wl.PromptSource("judge", "small", "{text}", **options)


def test_a_prompt_reads_the_rows_that_it_answers_and_tells_what_it_made_up(server, tmp_path):
    replies = {"😀 Flu, then flu": '["flu", "measles"]', "None were ill": "None", "A cough": "I will not", " ": None}
    replies["A cold and a rash"] = completion("cold", finish="length")
    server.answer, rules = replies.get, wl.SourceSet([prompt()], ["disease"], task="tagging")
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
    votes = wl.SourceSet([prompt()], LABELS, task="multilabel").apply(["stop", "length"])
    assert votes.groupby("row")["present"].agg(list).tolist() == [[True, False, False], [True]]


def tiny(folder, kind, labels, **options):
    """A network with no layers, so that a token's label depends on that token alone."""
    transformers = pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(available(TEXT_ENCODER), model_max_length=16)
    sizes = {"hidden_size": len(labels), "num_hidden_layers": 0, "num_attention_heads": 1}
    network = getattr(transformers, kind)(transformers.BertConfig(**sizes, id2label=dict(enumerate(labels)), **options))
    tokenizer.save_pretrained(folder)
    return tokenizer, network.requires_grad_(False)


@pytest.mark.slow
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
    wl.SourceSet([source], ["place"], task="tagging").save(tmp_path / "saved")
    for _ in range(2):
        rules = wl.load(tmp_path / "saved", trust_code=True)
        votes, seen_by = rules.apply(texts, cache=tmp_path / "cache", return_seen_by=True)
        found = [texts[0][start:end] for start, end in zip(votes.start, votes.end, strict=True)]
        assert (found, seen_by) == (["Zu\u0308richzq", "NEW  York"] * 20, [("ner",), (), ("ner",)])
    with pytest.raises(wl.WeaklabelError, match=r"Source 'ner'.*'LOC' is none of"):
        wl.SourceSet([wl.HuggingFaceSource("ner", tmp_path / "m")], ["place"], task="tagging")


@pytest.mark.slow
def test_a_multilabel_hub_model_votes_on_each_label_that_it_is_sure_of(tmp_path):
    labels = ["billing", "post", "food quality", "other"]
    _, network = tiny(tmp_path, "BertForSequenceClassification", labels, problem_type="multi_label_classification")
    network.classifier.bias.numpy()[:] = [3, -3, 0.5, 3]
    network.save_pretrained(tmp_path)
    source = wl.HuggingFaceSource("m", tmp_path, mapping={"post": "delivery", "other": None}, min_confidence=0.8)
    votes = wl.SourceSet([source], LABELS, task="multilabel").apply(["", "a"])
    assert votes.to_numpy().tolist() == [[1, "m", "billing", True], [1, "m", "delivery", False]]
    with pytest.raises(wl.WeaklabelError, match="not a token classifier"):
        wl.SourceSet([source], LABELS, task="tagging")


@pytest.mark.slow
def test_a_saved_hub_source_keeps_its_accuracy_and_refuses_other_weights(tmp_path):
    _, network = tiny(tmp_path / "m", "BertForSequenceClassification", ["a", "b"])
    network.save_pretrained(tmp_path / "m")
    sources = wl.SourceSet([wl.HuggingFaceSource("m", tmp_path / "m", accuracy=0.9)], ["a", "b"])
    votes = sources.apply(["x"]).to_array().tolist()
    sources.save(tmp_path / "saved")
    loaded = wl.load(tmp_path / "saved", trust_code=True)
    assert (loaded.apply(["x"]).to_array().tolist(), loaded.sources[0].accuracy) == (votes, 0.9)
    network.classifier.bias.numpy()[:] = [3, -3]
    network.save_pretrained(tmp_path / "m")
    with pytest.raises(wl.WeaklabelError, match="has changed"):
        wl.load(tmp_path / "saved", trust_code=True).apply(["x"], on_error="abstain")
