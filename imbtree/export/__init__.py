"""Read a fitted model, or run it elsewhere: text, rules, pictures, SHAP values, SQL and ONNX."""

from imbtree.export._text import export_text

__all__ = ["export_text"]
