"""How the vote cache's keys spell the objects of our own classes.

The keys of releases 0.1 and 0.2 hashed the names of classes and attributes. Keys now go by the tags and fields of the
file format, and these tables give those their old spelling, so that old votes are still found. They are history.
"""

from typing import Any

from weaklabel.storage.fields import FIELDS, TAG_OF_CLASS, inherited_tag

# By tag, a class's name in 0.2 and then its attributes. An attribute's field is its name without a leading underscore.
_NAMES = {
    "augmentation": "Augmentation weights choice refitted",
    "augmented_data_programming": (
        "AugmentedDataProgramming classes class_balance accuracy_ coverage_ class_balance_ classes_ sources_ "
        "warnings_ _parameters _named"
    ),
    "blend": "Blend members weights bias",
    "block": "Block votes gold weights",
    "category_column": "CategoryColumn categories",
    "classifier_source": (
        "ClassifierSource name model version takes_text columns mapping min_confidence batch_size soft"
    ),
    "cnn_model": (
        "CNNModel image_size hidden_size max_epochs patience batch_size learning_rate device random_state "
        "n_classes_ weights_ losses_"
    ),
    "condition": "Condition column operator value or_missing",
    "covariance_model": (
        "CovarianceModel classes class_balance dependencies class_balance_ dependencies_ coverage_ accuracy_ "
        "classes_ sources_ warnings_ _groups _tables _named"
    ),
    "cuts": "Cuts columns thresholds below",
    "data_programming": (
        "DataProgramming classes class_balance accuracy_ coverage_ class_balance_ classes_ sources_ warnings_ "
        "_parameters _named"
    ),
    "data_programming_parameters": "Parameters log_prior weights firing only_class",
    "default_features": "DefaultFeatures embed encoders_ n_features_in_ image_side_ sentence_model_",
    "drift_alert": "Alert row kind name rose before after",
    "drift_monitor": (
        "DriftMonitor classes sources rows alerts _pending _pending_rows _totals _checks _unrest _history "
        "_history_rows _span"
    ),
    "fragments": "Fragments pieces idf",
    "huggingface_source": (
        "HuggingFaceSource name model revision device columns min_confidence batch_size mapping soft"
    ),
    "incremental_covariance_model": (
        "IncrementalCovarianceModel classes class_balance dependencies alpha class_balance_ dependencies_ coverage_ "
        "accuracy_ classes_ sources_ warnings_ _groups _tables _named"
    ),
    "incremental_label_model": (
        "IncrementalLabelModel classes class_balance dependencies classes_ sources_ dependencies_ copies_ trust_ "
        "diagnosis_ warnings_ alpha gold_rows_ _fitted _named _window _monitor _subsets _warned _rows "
        "_reviewed_rows _unreviewed_batches _unreviewed_gold"
    ),
    "label_fit": "LabelFit weights counts interval balance vagueness",
    "label_model": (
        "LabelModel classes class_balance dependencies classes_ sources_ dependencies_ copies_ trust_ diagnosis_ "
        "warnings_ gold_rows_ _fitted _named _known"
    ),
    "labeller": "Labeller augmentation witness independence floor trust view corrections label_model",
    "landmarks": "Landmarks centre scale points mixing",
    "logistic_model": "LogisticModel C coef_ intercept_",
    "lstm_model": (
        "LSTMModel spans window max_words hidden_size max_epochs patience batch_size learning_rate device "
        "random_state vocabulary_ n_classes_ weights_ losses_"
    ),
    "majority_vote": "MajorityVote classes accuracy_ coverage_ class_balance_ classes_ sources_ warnings_ _named",
    "multilabel_classifier": (
        "MultiLabelClassifier classes features classes_ label_model_ coef_ intercept_ bounds_ _reader"
    ),
    "multilabel_model": (
        "MultiLabelModel classes classes_ sources_ coverage_ prevalence_ has_rules_ gold_rows_ warnings_ _weights "
        "_lists _cast _right _checked _tagged"
    ),
    "multilabel_sources": "MultiLabelSources sources classes",
    "multilabel_weights": "LabelWeights silent start fired table rules shared_error sure",
    "number_column": "NumberColumn mean spread width farthest",
    "pair_lookup": "PairLookup name label otherwise spans columns pairs",
    "pipeline": (
        "Pipeline sources feature_columns classifier sample_size random_state max_calls feature_columns_ _model"
    ),
    "pretrained_image": "ImageEncoder model revision batch_size device cache",
    "pretrained_text": "TextEncoder model revision batch_size device cache",
    "probability_columns": "ProbabilityColumns name columns labels",
    "prompt_source": (
        "PromptSource name model template base_url api_key_env system examples mapping options concurrency timeout "
        "retries columns"
    ),
    "reader": "Reader features extension difference cuts",
    "rule": "Rule name label condition columns",
    "sentence_model": "SentenceModel name revision digest width",
    "similarity_source": "SimilaritySource name columns to model",
    "socratic_classifier": (
        "SocraticClassifier classes end_model label_model features metric max_subsets patience refine random_state "
        "label_model_ classes_ metric_ label_proba_ subsets_ warnings_ out_of_fold_proba_ held_out_labels_ "
        "_accuracy _reader _end_model _history _checksum _labeller"
    ),
    "source_groups": "Groups group k",
    "source_set": "SourceSet sources classes",
    "span_features": "SpanFeatures spans window names_",
    "span_rule": "SpanRule rule name spans window columns",
    "span_weights": "SpanWeights presence edges types blind doubt threshold",
    "spans": "Spans spans column",
    "subset": (
        "Subset condition rows sources votes_inside accuracy_inside accuracy_outside examples words rival repeats"
    ),
    "subset_weights": "SubsetWeights offsets weights",
    "tagger": "Tagger classes classes_ label_model_ _field _scale",
    "tagger_scale": "Scale threshold power usual alone opposed least_own",
    "tagging_field": "Field features weights transitions",
    "tagging_label_model": (
        "TaggingLabelModel classes classes_ sources_ readers_ warnings_ weights_ spans_ coverage_ accuracy_ "
        "relative_recall_"
    ),
    "tagging_sources": "TaggingSources sources classes column",
    "task_pipeline": (
        "TaskPipeline sources task classes vote_lists feature_columns features sample_size random_state max_calls "
        "task_ text_column_ feature_columns_ gold_rows_ _model"
    ),
    "text_column": "TextColumn words keys idf",
    "torch_model": (
        "TorchModel module raw_input max_epochs patience batch_size learning_rate device random_state n_classes_ "
        "weights_ losses_"
    ),
    "vote_column": "VoteColumn name columns mapping",
    "votes": "Votes indptr cells classes sources row_ids named lists_silent shares",
    "weights": "Weights prior voted silent table overlap crowding sure runners_up",
    "window": "Window recent counts known",
    "wrapped_classifier": "WrappedClassifier estimator n_classes_ seen_ columns_ estimator_",
    "zero_shot_source": "ZeroShotSource name model revision device columns min_confidence batch_size statements soft",
    # These are saved only inside pickles, where the attributes' names are the fields.
    "data_point": "DataPoint",
    "function_source": "FunctionSource",
    "labeling_function_call": "_Call",
    "labeling_function_source": "LabelingFunctionSource",
    "object_source": "ObjectSource",
    "preprocessor": "Preprocessor",
    "python_sources": "PythonSources",
    "score_source": "ScoreSource",
    "snorkel_preprocessor": "_Preprocessor",
    "thresholded_score": "_Thresholded",
}
_OTHER_FIELDS = {"_fitted": "fit", "_end_model": "blend"}
# The fields that 0.2 added, with the values under which an object acts as it did in 0.1.
_AS_IN_0_1: dict[str, dict[str, Any]] = {
    "default_features": {"embed": False, "image_side_": 16, "sentence_model_": None},
    "number_column": {"farthest": 5.0},
}


def lasting_name(cls: type) -> str:
    """What a key calls a class. One without a tag keeps its own name, which is public or the user's."""
    tag = TAG_OF_CLASS.get(cls)
    if tag is None:
        return cls.__qualname__
    return _NAMES.get(tag, tag).split()[0]


def lasting_attributes(cls: type, attributes: dict[Any, Any]) -> dict[Any, Any]:
    """An object's attributes as a key spells them.

    A field that is newer than 0.2 is left out while it is None or False, so that a new option voids no old vote.
    """
    tag = inherited_tag(cls) or ""
    fields = {attribute: field for field, attribute in FIELDS.get(tag, {}).items()}
    old_names = {_OTHER_FIELDS.get(name, name.removeprefix("_")): name for name in _NAMES.get(tag, "").split()[1:]}
    as_in_0_1 = _AS_IN_0_1.get(tag, {})
    spelt = {}
    for attribute, value in attributes.items():
        field = fields.get(attribute)
        if field is None:
            spelt[attribute] = value
        elif field not in old_names:
            if value is not None and value is not False:
                spelt[field] = value
        elif field not in as_in_0_1 or value != as_in_0_1[field]:
            spelt[old_names[field]] = value
    return spelt
