"""The lessons' steps, and what their tests share."""

import ast

from dashboard import check_app

from cbir_ui.dashboard import walkthrough

LESSONS = list(walkthrough.LESSON_TITLES)


def list_step_numbers(lesson):
    return range(1, len(walkthrough.load_steps(lesson)) + 1)


def evaluate_shown_code(app):
    """Run the preamble and the step's code, and return the value of the last expression."""
    module = ast.parse(f"{app.code[-1].value}\n{app.code[-2].value}")
    last_expression, namespace = ast.Expression(module.body.pop().value), {}
    exec(compile(module, "<step>", "exec"), namespace)
    return eval(compile(last_expression, "<step>", "eval"), namespace)


def answer_question(app):
    """Select the first option of the step's question, and return the revealed answer."""
    pills = next(group for group in app.get("button_group") if group.label == "Your prediction")
    assert not app.success
    assert not app.warning
    check_app(pills.set_value(pills.options[0]).run())
    return [*app.success, *app.warning][0].value
