"""The notebooks run, are fit to publish, and show what their text says that they show."""

import ast
import base64
import itertools
import json
import re
import runpy
import symtable
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
MACHINE_PATH = re.compile(
    r"/(tmp|home|root|usr|var|opt|Users)/|site-packages|ipykernel_|\b[A-Z]:\\"
)
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
CHECK = "\n# Check\n"
CELL_WIDTH = 828  # pixels: an output of JupyterLab in a window of 1,280
PAGE_WIDTH = 800  # and the site's column of text

# What each notebook's text says of its results, as conditions on the variables that it leaves.
CLAIMS = {
    "01": [
        "a.grad == -3",
        "loss_at(w1).data == loss.data",
        "all(abs(neuron(train(0.1)[0], x).data - target) < 0.01 for x, target in examples)",
        "train(0.1)[1][-1] < train(0.01)[1][-1] < train(0.01)[1][0]",
        "all(max(train(rate)[1][-50:]) > 0.2 for rate in (0.3, 0.4, 0.5))",
        "[node.data for node in topological_order(loss)[:5]] == [2, -1, 0.5, 1.5, 1]",
    ],
    "02": [
        "np.allclose(b.grad, Z.grad.sum(axis=0)) and np.allclose(W.grad, X.T @ Z.grad)",
        "np.allclose(grad(miss)(throw), numerical_grad(miss)(throw))",
        "view[0] == 100 and kept[0] == 1",
        "miss(aim) < 0.1**2",
        "np.isclose(slope.item(), np.sin(1) + np.cos(1))",
        "np.allclose(newton[-1], 1, atol=1e-3) and np.linalg.norm(descent[-1] - 1) > 1",
    ],
    "03": [
        "show_gate(-2.0, 2.0) is None",  # a slider would keep an error to itself
        "np.allclose(majority.trace_.steps[0], [-0.2, -0.2, 0, 0])",
        "majority.converged_ and np.allclose(majority.trace_.epochs[5:], [-0.6, 0.4, 0.4, 0.2])",
        "list(results.values()) == [[-2, 1.5, 1], [-1.5, 1, 0.5], [-1, 1, 0.5]]",
        "searcher.score(points, labels) == 1",
        "w.grad.tolist() == (-x).tolist()",
        "not stuck.converged_ and network.predict(X_xor).tolist() == [0, 1, 1, 0]",
    ],
    "04": [
        "mistakes.item() > 0.5",
        "plain.score(X_far, t_far) > 0.98 and dragged.score(X, t) < plain.score(X, t) - 0.02",
        "np.isclose(z.grad, y.data - 1)",
        "errors['cross-entropy'][20] < 0.05 and errors['log-linear'][-1] > 0.9",
        "logistic.score(X_far, t_far) > 0.98",
        "reader.score(X_test, y_test) > 0.9 and reader.coef_[0].reshape(8, 8)[3:5, 4].max() < 0",
    ],
    "05": [
        "0 < solved[2] < 12 and solved[8] >= 11",
        "errors[0] > errors[1] > errors[2] and errors[2] < 0.02",
        "all(np.allclose(*pair, rtol=0, atol=1e-12) for pair in pairs.values())",
        "abs(curves['sigmoid'][-1] - np.log(2)) < 0.03 and curves['relu'][-1] < 0.2",
        "'vanish' in diagnosis.findings[0].kind",
    ],
    "06": [
        "'Torgerson' in refusal",
        "clean > 0.95",
        "junk.training.min() == 1 and junk.test.iloc[-1] < junk.test.iloc[0] - 0.2",
        "curves['training, against the noisy labels'][-1] > 0.9",
        "curves['test'][-1] < max(curves['test']) - 0.05",
        "scores.training.idxmax() == 'none' == scores.test.idxmin()",
        "use[-5:].mean() < use.max() / 4",
        "search.best_params_['alpha'] in grid['alpha'][1:-1]",
        "search.best_score_ < 0.8 and search.score(wide_test, y_test) > 0.88",
    ],
    "07": [
        "history['loss'][-1] < history['loss'][0] * 0.8",
        "report.culprits == ['softsign'] and report.affected == ['x', '0.weight', '0.bias']",
        "0 < np.argmin(errors) < len(errors) - 1",
        "cut.verdict == 'fail' and not cut.culprits",
        "np.isfinite(loss.item()) and np.isnan(point.grad.numpy()).all()",
        # Three unit vectors add up to zero only at 120°.
        "np.linalg.norm(grad(safe_distance)(path[-1])) < 0.02",
    ],
    "08": [
        "scores['MLP'][2] > 0.9 and scores['convolutional'][2] > 0.9",
        "max(scores['MLP'][::4]) < 0.4 and min(scores['convolutional']) > 0.6",
        "reach['RNN'][0] < 1e-6 * reach['RNN'][-1] and reach['LSTM'][0] > 0.1 * reach['LSTM'][-1]",
        "recalled['LSTM'] > 0.95",
        "curves['plain'][-1] > 1.5 and curves['residual'][-1] < 0.3",
        "share_right > 0.9",
    ],
    "09": [
        "errors['autoencoder'] < 0.8 * errors['PCA']",
        "after < before / 3",
        "curves['random'][-1] < 0.2 and curves['pre-trained'][-1] > 0.7",
        "near.mean(axis=0).min() > 0.08 and near.any(axis=1).mean() > 0.7",
        "abs(history['discriminator_loss'][-1] - 2 * np.log(2)) < 0.15",
        "abs(history['generator_loss'][-1] - np.log(2)) < 0.15",
    ],
    "10": [
        "difference < 1e-4",
        "'fused' in steps['native'].report()",
        "'runs eagerly' in str(caught[0].message)",
        "np.mean(model(points).numpy().argmax(axis=1) == arms) > 0.97",
    ],
    "11": [
        "weights.numpy().argmax() == 1 and query.grad.numpy()[0, 0] < 0",
        "floor - 0.02 < history['loss'][-1] < floor + 0.05",
        "right > 0.9",
        # To write the last two digits of the year, a head looks at where they stand.
        "strongest.max(axis=0)[[2, 3], [16, 17]].min() > 0.5",
    ],
    "12": [
        "np.all(height((points + 1e-3 * slopes).T) > height(points.T))",
        "set(np.argsort(pull)[-5:]) == set(wrong)",
        "abs(sensitivity[24:, 0] * truth).max() > 1.5 * abs(sensitivity[:24, 0] * truth).max()",
        "abs(r.std() - 0.1) < 0.01 and np.all(abs(rates - truth) < 2 * errors)",
        "np.all(high / low < np.exp(4 * 0.1))",
    ],
    "13": [
        "'precision loss' in stalled.message and np.allclose(fitted.x, [3, 1.2], atol=0.1)",
        "formula.faults[0].difference.endswith('1 of the 2 entries: p[1]')",
        "'backward gives 0,' in pair.faults[0].entry and measured[0, 1] < 0",
        "in_torch.culprits == ['Swish'] and 'head.weight' not in in_torch.affected",
        "'def backward(ctx, g)' in in_torch.faults[0].defined",
        "in_jax.culprits == ['log1pexp'] and slopes[20] == 0.5",
    ],
}

# Edits of a solution, as (old, new): right answers in other words, and mistakes that nearly pass.
ALSO_RIGHT = {
    "01": [("tanh(x)", "x.tanh()"), ("tanh(x)", "__import__('math').tanh(x)")],
    "03": [("x1 * x2", "x1 & x2"), ("x1 * x2", "0.1 * x1 * x2")],
    "05": [("[1.0, -2.0]", "[[1, -2]]"), ("= W2 @ W1", "= [0.03, 0.58]")],
    "06": [("ddof=0", "")],
    "09": [(")).numpy()", "))")],
    "10": [("append(descend())", "append(descend().item())")],
    "11": [("-np.inf", "-100")],
}
WRONG = {
    "01": [("guess.grad = 0.0", "guess.grad *= 0.5")],
    "03": [("x1 * x2", "x1 != x2"), ("return w +", "w +")],
    "04": [("z.max()", "z.min()"), ("z.max()", "z.mean()")],
    "05": [("np.outer(at_sum, inputs)", "np.outer(inputs, at_sum)")],
    "06": [("known = train", "known = test"), (".fillna(0)", "")],
    "07": [("np.where(x > 0, np.sqrt(harmless), 0)", "np.sqrt(harmless)")],
}

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def cells(notebook, kind):
    return [cell for cell in notebook["cells"] if cell["cell_type"] == kind]


def is_exercise(cell):
    return "exercise" in cell["metadata"].get("tags", ())


def lesson(notebook):
    """The code cells that are stored with their outputs."""
    return [cell for cell in cells(notebook, "code") if not is_exercise(cell)]


def exercises(notebook):
    """The code of each exercise as the reader finds it, and with its solution filled in."""
    for cell, answer in itertools.pairwise(notebook["cells"]):
        if is_exercise(cell):
            blank, folded = "".join(cell["source"]), "".join(answer["source"])
            assert re.findall("<summary>(.+?)</summary>", folded) == ["Hint", "Solution"]
            (solution,) = PYTHON_BLOCK.findall(folded)
            _, check = blank.split(CHECK)
            yield blank, solution + CHECK + check


def assert_fit_to_publish(notebook):
    assert len(json.dumps(notebook, indent=1)) < 1_000_000
    pictures = 0
    for count, cell in enumerate(lesson(notebook), 1):
        assert cell["execution_count"] == count
        assert "execution" not in cell["metadata"]  # timestamps
        for output in cell["outputs"]:
            assert output["output_type"] != "error", output
            assert output.get("name") != "stderr", output
            data = output.get("data", {})
            pictures += any(kind.startswith("image/") for kind in data)
            texts = [output.get("text", ""), *(data[kind] for kind in data if kind != "image/png")]
            text = re.sub(r"base64,[\w+/=]+", "", "".join(map("".join, texts)))
            assert not MACHINE_PATH.search(text), text
            assert str(ROOT) not in text
            assert "pip install" not in text  # the cell was skipped for want of a package
    assert pictures >= 3


def test_every_notebook_has_claims_and_is_in_the_index():
    assert [path.name[:2] for path in NOTEBOOKS] == list(CLAIMS)
    index = (ROOT / "notebooks" / "README.md").read_text(encoding="utf-8")
    assert re.findall(r"\]\((.+?)\)", index) == [path.name for path in NOTEBOOKS]


@each_notebook
def test_the_stored_outputs_are_fit_to_publish(path):
    assert_fit_to_publish(read(path))


@each_notebook
def test_links_lead_somewhere_and_names_are_public(path):
    notebook = read(path)
    for cell in cells(notebook, "markdown"):
        for target in re.findall(r"\]\((.+?)\)", "".join(cell["source"])):
            assert (path.parent / target).exists()
    for cell in cells(notebook, "code"):
        assert not re.search(r"\._[a-z]|from (autograd|nn)\.", "".join(cell["source"]))


@each_notebook
def test_it_ends_with_a_recap_and_exercises_that_were_not_run(path):
    notebook = read(path)
    text = "\n".join("".join(cell["source"]) for cell in cells(notebook, "markdown"))
    assert re.findall("^## (.+)", text, re.MULTILINE)[-2:] == ["Recap", "Exercises"]
    assert len(list(exercises(notebook))) >= 2
    assert not any(cell["outputs"] for cell in notebook["cells"] if is_exercise(cell))


@each_notebook
def test_no_picture_shrinks_until_its_text_is_under_10_px(path):
    for cell in lesson(read(path)):
        for data in (output.get("data", {}) for output in cell["outputs"]):
            if "image/png" in data:
                header = base64.b64decode("".join(data["image/png"]))
                assert int.from_bytes(header[16:20]) <= CELL_WIDTH, cell["source"]
            if svg := "".join(data.get("image/svg+xml", ())):
                width = float(re.search(r'width="([\d.]+)pt"', svg)[1])
                smallest = min(map(float, re.findall(r'font-size="([\d.]+)"', svg)))
                assert smallest * PAGE_WIDTH / width >= 10, cell["source"]


class AsGenerators(ast.NodeTransformer):
    """From Python 3.12 on, `symtable` gives a comprehension no scope of its own."""

    def visit(self, node):
        node = self.generic_visit(node)
        if isinstance(node, ast.DictComp):
            return ast.GeneratorExp(ast.Tuple([node.key, node.value]), node.generators)
        is_inlined = isinstance(node, ast.ListComp | ast.SetComp)
        return ast.GeneratorExp(node.elt, node.generators) if is_inlined else node


def globals_read(table):
    names = {x.get_name() for x in table.get_symbols() if x.is_referenced() and x.is_global()}
    return names.union(*map(globals_read, table.get_children()))


@each_notebook
def test_a_beginner_can_run_any_cell_again(path):
    """No cell reads a name from another cell that more than one cell assigns."""
    assigned, borrowed = Counter(), set()
    for cell in cells(read(path), "code"):
        own = set()
        for statement in AsGenerators().visit(ast.parse("".join(cell["source"]))).body:
            table = symtable.symtable(ast.unparse(statement), path.name, "exec")
            written = {x.get_name() for x in table.get_symbols() if x.is_assigned()}
            # `x = f(x)` reads the old x, and a loop reads the names that it sets itself.
            fresh = set() if isinstance(statement, ast.Assign) else written
            borrowed |= globals_read(table) - own - fresh
            own |= written
        assigned.update(own)
    assert not {name for name in borrowed if assigned[name] > 1}


def execute(notebook):
    runpy.run_path(str(ROOT / "tools" / "notebooks.py"))["execute"](notebook)


def edited(solutions, edits):
    for old, new in edits:
        (code,) = (code for code in solutions if old in code.split(CHECK)[0])
        answer, check = code.split(CHECK)
        yield answer.replace(old, new) + CHECK + check


def printed(cell):
    return "".join(output.get("text", "") for output in cell["outputs"])


@pytest.mark.full
@each_notebook
def test_it_runs_as_its_text_claims_and_only_solved_exercises_pass(path):
    import nbformat
    from nbformat.v4 import new_code_cell

    notebook, number = nbformat.read(path, as_version=4), path.name[:2]
    claims = [f"assert {claim}, {claim!r}" for claim in CLAIMS[number]]
    right_kernel = [
        "import sys, autograd",
        f"assert sys.executable == {sys.executable!r}",
        f"assert autograd.__file__ == {str(ROOT / 'autograd' / '__init__.py')!r}",
    ]
    blanks, solutions = zip(*exercises(notebook), strict=True)
    failing = [
        new_code_cell(code, metadata={"tags": ["raises-exception"]})
        for code in [*blanks, *edited(solutions, WRONG.get(number, ()))]
    ]
    passing = [*map(new_code_cell, [*solutions, *edited(solutions, ALSO_RIGHT.get(number, ()))])]
    published = list(notebook.cells)
    notebook.cells += [new_code_cell("\n".join(right_kernel + claims)), *failing, *passing]
    execute(notebook)

    for cell in failing:
        errors = [output.ename for output in cell.outputs if output.output_type == "error"]
        assert errors in (["AssertionError"], ["GradcheckError"]), cell.source
    for cell in passing:
        assert printed(cell) == "Right!\n", cell.source
    notebook.cells = published
    assert_fit_to_publish(notebook)


def test_the_first_neuron_does_not_learn_without_the_reset():
    code = ["".join(cell["source"]) for cell in lesson(read(NOTEBOOKS[0]))]
    (training,) = (source for source in code if "def train(" in source)
    forgetful = training.replace("weight.grad = 0.0", "pass").removesuffix("show_training()")
    exec(f"from autograd import Value\n{forgetful}", names := {})
    for rate in (0.01, 0.1, 0.2):
        assert min(names["train"](rate)[1][-50:]) > 0.4


@pytest.mark.full
def test_the_last_notebook_runs_without_pytorch_and_jax():
    import nbformat
    from nbformat.v4 import new_code_cell

    notebook = nbformat.read(NOTEBOOKS[-1], as_version=4)
    hide = new_code_cell("import sys; sys.modules.update(torch=None, jax=None)")
    solved = [new_code_cell(code) for _, code in exercises(notebook)]
    notebook.cells = [hide, *notebook.cells, *solved]
    execute(notebook)
    text = "".join(map(printed, cells(notebook, "code")))
    assert re.findall(r"pip install (\w+)", text) == ["torch", "jax", "jax"]
    assert text.count("Right!") == len(solved)
