"""Read a fitted model, or run it elsewhere: text, rules, pictures, SHAP values, SQL and ONNX."""

from imbtree.export._attribution import shap_values
from imbtree.export._diagram import GREY, RARE
from imbtree.export._effects import plot_effects
from imbtree.export._graphviz import export_graphviz
from imbtree.export._html import tree_html
from imbtree.export._node_rules import node_rules
from imbtree.export._onnx import onnx_inputs, to_onnx
from imbtree.export._paths import explain, rules
from imbtree.export._plot import PLAIN_TEXT, plot_tree
from imbtree.export._reasons import Reasons, reasons
from imbtree.export._search import plot_search
from imbtree.export._skl2onnx import register_skl2onnx
from imbtree.export._sql import to_sql
from imbtree.export._text import export_text
from imbtree.export._view import ModelView, is_exportable
from imbtree.export._words import count_text, name_text, percent_text

__all__ = [
    "explain",
    "export_graphviz",
    "export_text",
    "onnx_inputs",
    "plot_effects",
    "plot_search",
    "plot_tree",
    "reasons",
    "register_skl2onnx",
    "rules",
    "shap_values",
    "to_onnx",
    "to_sql",
]
