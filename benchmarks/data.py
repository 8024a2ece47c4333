"""Which tables each benchmark uses."""

from tests.datasets import FIELD, MANY_CLASS

WORKLOADS = ["yeast4", "sylva", "casp", "fars", "flights", "dense"]

# The tables that the estimators' defaults were chosen on.
SUITE = """
    abalone19 abalone9-18 abalone-17_vs_7-8-9-10 abalone-20_vs_8-9-10 car-good ecoli3 ecoli4 flare-F
    glass2 glass4 haberman kr-vs-k-zero-one_vs_draw kr-vs-k-zero_vs_eight
    led7digit-0-2-4-5-6-7-8-9_vs_1 page-blocks0 poker-8-9_vs_5 segment0 vehicle1 vowel0
    winequality-red-4 winequality-white-3-9_vs_5 yeast3 yeast4 yeast5 yeast6 yeast-1-2-8-9_vs_7
    yeast-0-2-5-6_vs_3-7-8-9 kc1 pc1 cm1 hypothyroid satimage stroke flights-20th fars-8th casp-5th
""".split()  # noqa: SIM905

# None of these shares its source data with a table of the suite.
HELD_OUT = """
    appendicitis cleveland-0_vs_4 hepatitis pima saheart spectfheart german ada hiva sylva-3rd
    balance-B contraceptive-2 movement_libras-1 nursery-very_recom splice-EI
    airfoil ccpp communities compactiv concrete electrical_grid forestfires insurance laser puma32h
    qsar-fish-toxicity quake skillcraft wizmir
""".split()  # noqa: SIM905

LARGE = ["casp", "fars", "flights", "dense"]

GROUPS = {
    "suite": SUITE,
    "held-out": HELD_OUT,
    "field": FIELD,
    "many-class": MANY_CLASS,
    "large": LARGE,
}
