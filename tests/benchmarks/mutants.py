"""Faults that nobody chose: one small mechanical change to a function of any importable module.

    for mutant in sample(mutants_of("reference_impls.line_log"), 40, seed=1):
        with mutant.applied():
            print(mutant, conformance.check(factory).ok)

No file is touched. The live function's code is swapped, which every importer and fork then sees.
"""

import ast
import copy
import gc
import importlib
import inspect
import random
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType, FunctionType

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_OPERATORS = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
_CALLS = {"min": "max", "max": "min", "any": "all", "all": "any", "sorted": "list"}
_SQL = {
    " DESC": " ASC",
    " AND ": " OR ",
    " < ": " <= ",
    " > ": " >= ",
    " = ?": " >= ?",
    "OR REPLACE": "OR IGNORE",
    "OR IGNORE": "OR REPLACE",
    " IF NOT EXISTS": "",
}


@dataclass(frozen=True)
class Mutant:
    module: str
    function: str  # the qualified name of the outermost function that holds the change
    line: int
    change: str
    _position: int = field(repr=False)  # of the node, in the order of `ast.walk`
    _replacement: ast.AST = field(repr=False)

    def __str__(self):
        return f"{self.module}:{self.line} {self.function}: {self.change}"

    @contextmanager
    def applied(self):
        module = importlib.import_module(self.module)
        tree = ast.parse(inspect.getsource(module))
        target = list(ast.walk(tree))[self._position]
        _Replace(target, self._replacement).visit(tree)
        compiled = compile(ast.fix_missing_locations(tree), module.__file__, "exec")
        mutated = {(code.co_qualname, code.co_firstlineno): code for code in _codes(compiled)}
        originals = {
            each: each.__code__
            for each in gc.get_objects()
            if type(each) is FunctionType
            and each.__globals__ is vars(module)
            and each.__code__.co_qualname == self.function
        }
        if not originals:
            raise LookupError(f"{self.module} does not define {self.function} at run time")
        try:
            for function, code in originals.items():
                function.__code__ = mutated[code.co_qualname, code.co_firstlineno]
            yield
        finally:
            for function, code in originals.items():
                function.__code__ = code


def mutants_of(module, functions=".*"):
    """Every mutant in the functions whose qualified names match the pattern `functions`."""
    tree = ast.parse(inspect.getsource(importlib.import_module(module)))
    positions = {node: position for position, node in enumerate(ast.walk(tree))}
    return [
        Mutant(module, name, node.lineno, _contrast(node, other), positions[node], other)
        for name, function in _functions(tree)
        if re.fullmatch(functions, name)
        for statement in function.body
        for node in _runnable(statement)
        for other in _replacements(node)
    ]


def sample(mutants, count, seed):
    chosen = random.Random(seed).sample(mutants, min(count, len(mutants)))
    return sorted(chosen, key=lambda mutant: (mutant.module, mutant.line))


def _functions(scope, prefix=""):
    for node in scope.body:
        if isinstance(node, _FUNCTIONS):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")


def _runnable(node):
    """The node and all within it, but for docstrings and annotations."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    yield node
    annotations = getattr(node, "annotation", None), getattr(node, "returns", None)
    for child in ast.iter_child_nodes(node):
        if child not in annotations:
            yield from _runnable(child)


def _replacements(node):
    match node:
        case ast.Compare(ops=[op, *rest]):
            yield _but(node, ops=[_OPERATORS[type(op)](), *rest])
        case ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in _OPERATORS:
            yield _but(node, op=_OPERATORS[type(op)]())
        case ast.BoolOp(op=op, values=values):
            yield _but(node, op=_OPERATORS[type(op)]())
            yield from (values[0], values[-1])
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield operand
        case ast.If() | ast.IfExp():
            yield from (_but(node, test=ast.Constant(truth)) for truth in (True, False))
        case ast.Constant(value=bool(truth)):
            yield ast.Constant(not truth)
        case ast.Constant(value=int(number)):
            yield ast.Constant(number + 1)
        case ast.Constant(value=str(text)):
            for old, new in _SQL.items():
                for found in re.finditer(re.escape(old), text):
                    yield ast.Constant(text[: found.start()] + new + text[found.end() :])
        case ast.Call(func=ast.Name(id=name)) if name in _CALLS and not node.keywords:
            yield _but(node, func=ast.Name(_CALLS[name], ast.Load()))
        case ast.Call(keywords=keywords):
            for dropped in keywords:
                yield _but(node, keywords=[each for each in keywords if each is not dropped])
        case ast.Break():
            yield ast.Continue()
        case ast.Continue():
            yield ast.Break()
        case ast.With() | ast.AsyncWith() if not any(item.optional_vars for item in node.items):
            yield ast.If(ast.Constant(True), node.body, [])
    if _only_has_effects(node) and "super()" not in ast.unparse(node):  # that would free a cell
        yield ast.Pass()


def _only_has_effects(node):
    """Whether the statement can go without leaving a local name unbound."""
    if isinstance(node, ast.Assign):
        return isinstance(node.targets[0], ast.Attribute | ast.Subscript)
    return isinstance(node, ast.Expr | ast.AugAssign | ast.Delete | ast.Raise)


def _but(node, **fields):
    other = copy.copy(node)
    vars(other).update(fields)
    return other


def _contrast(node, other):
    """Both as source, from a little before where they part."""
    texts = [" ".join(ast.unparse(each).split()) for each in (node, other)]
    at = next((i for i, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), 0)
    start = max(at - 25, 0)
    return " -> ".join(f"`{text[start : start + 60]}`" for text in texts)


def _codes(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


@dataclass
class _Replace(ast.NodeTransformer):
    target: ast.AST
    replacement: ast.AST

    def visit(self, node):
        if node is self.target:
            return ast.copy_location(copy.deepcopy(self.replacement), node)
        return self.generic_visit(node)
