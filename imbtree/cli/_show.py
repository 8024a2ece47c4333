"""A model in each format of `imbtree show`."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from imbtree._utils.extras import import_extra

if TYPE_CHECKING:
    from imbtree.export import ModelView

PICTURES = ("png", "svg", "pdf")
BINARY = ("png", "pdf", "onnx")
# Each format, and the options that apply to it.
FORMATS: dict[str, tuple[str, ...]] = {
    "text": ("max_depth",),
    "weka": (),
    "summary": (),
    **dict.fromkeys(["rules", "csv"], ("positive",)),
    **dict.fromkeys(["dot", *PICTURES], ("max_depth", "max_leaves", "positive")),
    "sql": ("dialect", "table", "keep", "reasons", "positive"),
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


def pick_member(model: Any, number: int | None) -> Any:
    """Return a member of an ensemble, counting from 1, or for None the model itself."""
    if number is None:
        return model
    parts = _view(model).parts
    if _adds_up(model):
        raise click.UsageError(f"--member does not apply to {title(model)}, whose parts add up")
    members = getattr(parts.learner, "estimators_", [parts.learner])
    if number > len(members):
        raise click.UsageError(f"there is no member {number} in {title(model)}")
    members[number - 1].pos_label_ = parts.pos_label  # a fold's own rarest class may be another
    return members[number - 1]


def title(model: Any) -> str:
    view = _view(model)
    text, trees = type(view.model).__name__, view.trees
    if view.linear:
        text = f"a logistic regression ({len(view.features):,} columns)"
    elif view.is_tree:
        text += f" ({trees[0].n_leaves:,} leaves, depth {trees[0].max_depth})"
    else:
        text += f" ({len(trees):,} trees)"
    return text if model is view.model else f"{type(model).__name__} with {text}"


def _view(model: Any) -> "ModelView":
    from imbtree.export import ModelView

    return ModelView(model)


def _adds_up(model: Any) -> bool:
    view = _view(model)
    return not (view.is_tree or view.vote)


def render(model: Any, form: str, settings: dict[str, Any]) -> bytes:
    """Return the content of a file in a format."""
    from imbtree import export

    if "positive" in settings:
        from imbtree.cli._dataset import find_label

        settings["pos_label"] = find_label(settings.pop("positive"), model.classes_.tolist())
    is_tree = _view(model).is_tree
    if form == "onnx":
        return export.to_onnx(model).SerializeToString()
    if form == "sql":
        return export.to_sql(model, **settings).encode()
    if form == "summary" or (form == "text" and not (is_tree or settings)):
        return _summary(model).encode()
    if _adds_up(model):
        message = f"this is for one tree; {title(model)} has only summary, sql and onnx"
        raise click.UsageError(message)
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


def _text(tree: Any, form: str, settings: dict[str, Any]) -> str:
    from imbtree import export
    from imbtree.cli._predictions import csv_text
    from imbtree.cli._results import rules_text

    if form in ("rules", "csv"):
        return (csv_text if form == "csv" else rules_text)(export.rules(tree, **settings))
    if form == "weka":
        return export.export_text(tree, "weka")
    writers: dict[str, Any] = {"text": export.export_text, "dot": export.export_graphviz}
    return writers[form](tree, **settings)


def _summary(model: Any) -> str:
    from imbtree.cli._results import model_text

    return f"{title(model)}\n{model_text(model)}\n"
