"""The forms of a page, and what a browser would send for each of their choices."""

from dataclasses import dataclass, field
from urllib.parse import urljoin


@dataclass
class Form:
    """`values` is what is sent if nothing is touched, by field name."""

    url: str
    method: str
    values: dict[str, list[str]] = field(default_factory=dict)
    choices: dict[str, list[list[str]]] = field(default_factory=dict)
    """For each menu, radio group and box, every state that one click can give it."""
    buttons: list[dict[str, list[str]]] = field(default_factory=list)
    to_type: list[str] = field(default_factory=list)
    """The fields that are required, and empty."""


def read(tag, page_url):
    form = Form(urljoin(page_url, tag.get("action", "")), tag.get("method", "get").lower())
    boxes = []
    for control in tag.select(":is(input, select, textarea)[name]:not([disabled])"):
        name, kind = control["name"], control.get("type", control.name)
        sent = form.values.setdefault(name, [])
        if kind == "select":
            options = [option.get("value", option.text) for option in control.select("option")]
            if control.has_attr("required"):
                # A browser sends nothing until one of the others is chosen.
                options = list(filter(None, options))
            selected = [o["value"] for o in control.select("option[selected]") if o["value"] in options]
            sent.extend(selected or options[:1])
            form.choices[name] = [[option] for option in options]
        elif kind in ("checkbox", "radio"):
            value = control.get("value", "on")
            sent.extend([value] if control.has_attr("checked") else [])
            if kind == "radio":
                form.choices.setdefault(name, []).append([value])
            else:
                boxes.append((name, value))
        elif kind != "file":
            sent.append(control.text.removeprefix("\n") if kind == "textarea" else control.get("value", ""))
        if control.has_attr("required") and not any(sent) and name not in form.choices:
            form.to_type.append(name)
    for name, value in boxes:
        ticked = form.values[name]
        form.choices.setdefault(name, [ticked]).append(sorted(set(ticked) ^ {value}))
    for button in tag.select("button:not([disabled], [hidden], [type=button])"):
        form.buttons.append({button["name"]: [button.get("value", "")]} if button.has_attr("name") else {})
    return form
