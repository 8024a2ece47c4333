"""A model in each format of `imbtree show`."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from imbtree._utils.extras import import_extra

if TYPE_CHECKING:
    from imbtree.tree import TreeModel

PICTURES = ("png", "svg", "pdf")
BINARY = ("png", "pdf", "onnx")
# Each format, and the options that apply to it.
FORMATS: dict[str, tuple[str, ...]] = {
    "text": ("max_depth",),
    "weka": (),
    "summary": (),
    **dict.fromkeys(["rules", "csv"], ("positive",)),
    **dict.fromkeys(["dot", *PICTURES], ("max_depth", "max_leaves", "positive")),
    "sql": ("dialect", "table", "keep"),
    "onnx": (),
}
_SUFFIXES = {"": "text", "txt": "text", "gv": "dot"}


def format_of(path: str | None) -> str:
    """Return the format that a file's name implies."""
    suffix = Path(path or "").suffix.lower().removeprefix(".")
    if (form := _SUFFIXES.get(suffix, suffix)) not in FORMATS:
        raise click.UsageError(
            f"no format has the suffix of {path}; there are {', '.join(FORMATS)}"
        )
    return form


def check_settings(form: str, given: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given, which must all apply to the format."""
    settings = {name: value for name, value in given.items() if value not in (None, ())}
    for name in settings.keys() - FORMATS[form]:
        raise click.UsageError(f"--{name.replace('_', '-')} does not apply to the format {form}")
    return settings


def pick_member(model: "TreeModel", number: int | None) -> "TreeModel":
    """Return a member of an ensemble, counting from 1, or for None the model itself."""
    if number is None:
        return model
    if model.get_sum() is not None:
        raise click.UsageError(f"--member does not apply to {title(model)}, whose trees add up")
    members = getattr(model, "estimators_", [model])
    if number > len(members):
        raise click.UsageError(f"there is no member {number} in {title(model)}")
    members[number - 1].pos_label_ = model.pos_label_  # a fold's own rarest class may be another
    return members[number - 1]


def title(model: "TreeModel") -> str:
    name, trees = type(model).__name__, model.get_trees()
    if model.get_vote() or model.get_sum():
        return f"{name} ({len(trees):,} trees)"
    return f"{name} ({trees[0].n_leaves:,} leaves, depth {trees[0].max_depth})"


def render(model: "TreeModel", form: str, settings: dict[str, Any]) -> bytes:
    """Return the content of a file in a format."""
    from imbtree import export

    if "positive" in settings:
        from imbtree.cli._dataset import find_label

        settings["pos_label"] = find_label(settings.pop("positive"), model.classes_.tolist())
    is_tree = not (model.get_vote() or model.get_sum())
    if form == "onnx":
        return export.to_onnx(model).SerializeToString()
    if form == "summary" or (form == "text" and not (is_tree or settings)):
        return _summary(model).encode()
    if model.get_sum() is not None:
        raise click.UsageError(f"this is for one tree; {title(model)} has only summary and onnx")
    if form in PICTURES and not (is_tree or settings):
        start_drawing()
        return picture(export.plot_search(model).figure, form)
    if not is_tree:
        raise click.UsageError(f"this is for one tree; pick one of {title(model)} with --member")
    if form in PICTURES:
        start_drawing()
        return picture(export.plot_tree(model, **settings).figure, form)
    return (_text(model, form, settings).rstrip("\n") + "\n").encode()


def start_drawing(extra: Literal["plot", "report"] = "plot") -> None:
    """Load matplotlib to draw into files, with no window."""
    import_extra("matplotlib", extra).use("agg")


def picture(figure: Any, form: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=form, dpi=150)
    import_extra("matplotlib.pyplot", "plot").close(figure)
    return content.getvalue()


def _text(tree: "TreeModel", form: str, settings: dict[str, Any]) -> str:
    from imbtree import export
    from imbtree.cli._predictions import csv_text
    from imbtree.cli._results import rules_text

    if form in ("rules", "csv"):
        return (csv_text if form == "csv" else rules_text)(export.rules(tree, **settings))
    if form == "weka":
        return export.export_text(tree, "weka")
    writers: dict[str, Any] = {
        "text": export.export_text,
        "dot": export.export_graphviz,
        "sql": export.to_sql,
    }
    return writers[form](tree, **settings)


def _summary(model: "TreeModel") -> str:
    from imbtree.cli._results import model_text

    return f"{title(model)}\n{model_text(model)}\n"
