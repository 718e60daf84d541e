"""Sixteen model-written sources for disease mentions. Only the development split was read while writing them."""

import re

import weaklabel as wl

SPANS = wl.Spans("mention")
OTHER, DISEASE = CLASSES = (0, 1)

_ILLNESS = "disease|syndrome|disorder|cancer|tumou?r|deficiency|ia|oma|osis|itis|pathy|trophy"
_COMMON = (
    "anemia, arthritis, asthma, ataxia, carcinoma, cataract, cataracts, deafness, dementia, diabetes, dystrophy, "
    "epilepsy, fever, hemophilia, infection, infections, leukemia, lymphoma, melanoma, palsy, retardation, seizures"
)
_GENETICS = "gene, genes, protein, proteins, mrna, cdna, allele, alleles, expression, activity, repeat, repeats"
_PEOPLE = "patient, patients, families, family, cases, individuals, children, phenotype, syndrome, kindreds"
_JARGON = "DNA, RNA, PCR, RT-PCR, SSCP, FISH, RFLP, YAC, UTR, CAG, CTG, HLA, MHC, HDL, LDL, METHODS, RESULTS, II, III"


def _rule(name: str, label: int, column: str, **condition: object) -> wl.SpanRule:
    return wl.SpanRule(name, label, SPANS, column=column, **condition)


@wl.preprocessor
def long_form(row) -> str | None:
    """The three words before the place where the abstract defines this acronym in brackets."""
    mention = SPANS(row).mentions[0]
    before, bracket, _ = row.abstract.partition(f" ({mention})")
    return " ".join(before.split()[-3:]).lower() if bracket and mention.isupper() else None


@wl.source(columns=[*SPANS.columns, "abstract"])
def defined_as_illness(row) -> int | None:
    return DISEASE if re.search(rf"({_ILLNESS})s?\b", long_form(row) or "") and "gene" not in long_form(row) else None


@wl.source(columns=[*SPANS.columns, "abstract"])
def defined_as_molecule(row) -> int | None:
    return OTHER if re.search(r"(gene|protein|ase|factor|receptor|in|tion|sis)$", long_form(row) or "") else None


def sources() -> wl.SourceSet:
    return wl.SourceSet(
        [
            _rule("cancer", DISEASE, "span1", regex=r"(?i)(cancer|tumou?r|oma|neoplasm)s?$"),
            _rule("named_illness", DISEASE, "span1", regex=r"(?i). (disease|syndrome|disorder)s?$"),
            _rule("deficiency", DISEASE, "span1", regex=r"(?i)deficien(cy|cies|t)$"),
            _rule("medical_suffix", DISEASE, "span1", regex=r"(emia|uria|plasia|tasia|osis|itis|pathy|trophy)$"),
            _rule("common_disease", DISEASE, "span1", keywords=_COMMON.split(", ")),
            _rule("before_people", DISEASE, "after", keywords=_PEOPLE.split(", "), window=1),
            _rule(
                "people_with", DISEASE, "before", regex=r"(?i)(s with|affected (by|with)|forms? of|risk of|causes?)$"
            ),
            defined_as_illness,
            defined_as_molecule,
            _rule("before_genetics", OTHER, "after", keywords=_GENETICS.split(", "), window=1),
            _rule("mutation_in", OTHER, "before", regex=r"(?i)(mutations?|expression|exon \d+) (in|of)( the)?$"),
            _rule("has_digit", OTHER, "span1", regex=r"^[A-Z0-9-]*\d[A-Z0-9-]*$"),
            _rule("jargon", OTHER, "span1", equals=_JARGON.split(", ")),
            _rule("process", OTHER, "span1", regex=r"(?i)(ism|esis|gnosis|apoptosis|meiosis|mitosis|criteria)s?$"),
            _rule("vague", OTHER, "span1", regex=r"(?i)^(disease|disorder)s?$|(loss|defect|death|damage|condition)s?$"),
            _rule("long_acronym", OTHER, "span1", regex=r"^[A-Z]{4,}$"),
        ],
        CLASSES,
    )
