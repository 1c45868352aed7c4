"""Compares two answers from the outside in: choices, names, units, structure, and then single values."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from rewardmodel.core.records import Grade
from rewardmodel.grading.notation import WORD, read_number, without_text_commands
from rewardmodel.grading.reading import Answer, read_part
from rewardmodel.grading.solution_sets import compare_equations, compare_unions
from rewardmodel.grading.structures import Shape, Structure, read_equation, read_structure
from rewardmodel.grading.units import Match, compare_converted, compare_units
from rewardmodel.grading.values import Algebra, compare_values, constant, grade_of, is_formula, without_spaces
from rewardmodel.text.answer_phrases import DIRECTION


def compare(given: Answer, reference: Answer, algebra: Algebra) -> Grade:
    """Grade an answer. `algebra` is called only for formulas that nothing simpler can tell apart."""
    with suppress(RecursionError, OverflowError):
        return _Comparison(algebra).answers(given, reference)
    return Grade.UNDECIDED


class _Comparison:
    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra

    def parts(self, given: str, reference: str) -> Grade:
        return self.answers(read_part(given), read_part(reference))

    def answers(self, given: Answer, reference: Answer) -> Grade:
        if given == reference:
            return Grade.CORRECT
        if given.choice and reference.choice:
            return grade_of(given.choice == reference.choice)
        if not (given.latex and reference.latex):
            # A value may be what the choice says.
            in_lower_case = given.latex in tuple("abcd") and given.latex.upper() == reference.choice
            several = read_structure(given.latex or reference.latex)
            if len(several.parts) > 1 and len({read_part(part).choice for part in several.parts} - {""}) > 1:
                return Grade.WRONG
            return Grade.CORRECT if in_lower_case else Grade.UNDECIDED
        (our_name, ours), (their_name, theirs) = read_equation(given.latex), read_equation(reference.latex)
        if (ours, theirs) == (given.latex, reference.latex):
            return self.quantities(given, reference)
        named_apart = our_name and their_name and our_name != their_name
        if "=" in ours + theirs:
            return self.quantities(given, reference)
        grade = self.answers(_value(ours, given), _value(theirs, reference))
        if named_apart and grade is Grade.CORRECT:
            # `x = 5` and `y = 5` are different lines, but `x_1` may be the other's `x_2`.
            return Grade.WRONG if {our_name, their_name} <= set("xyz") else Grade.UNDECIDED
        if (
            named_apart
            and None in (constant(ours), constant(theirs))
            and (our_name in theirs or their_name in ours)
        ):
            return self.quantities(given, reference)  # One equation, solved for either variable.
        return grade

    def quantities(self, given: Answer, reference: Answer) -> Grade:
        """Grade values with their units. A unit may be left out, but `5 cm` is not `5 m`."""
        # Beside a formula in variables, `2mg` is one too.
        if any(a.as_algebra and _is_algebra(b) for a, b in ((given, reference), (reference, given))):
            given, reference = (Answer(answer.as_algebra or answer.latex) for answer in (given, reference))
        elif given.as_algebra and reference.as_algebra and (given.unit_in_doubt or reference.unit_in_doubt):
            as_products = self.structures(Answer(given.as_algebra), Answer(reference.as_algebra))
            if as_products is Grade.CORRECT:
                return as_products
        grade = self.structures(given, reference)
        if given.unit == reference.unit or grade is Grade.UNDECIDED:
            return grade
        if not (given.unit and reference.unit):
            return self.with_one_unit(grade, *((given, reference) if given.unit else (reference, given)))
        if "_" in (given.unit[0], reference.unit[0]):
            return Grade.WRONG if grade is Grade.CORRECT else Grade.UNDECIDED
        match = compare_units(given.unit, reference.unit)
        if match is Match.SAME:
            return grade
        if grade is Grade.CORRECT:
            return Grade.WRONG if match is Match.DIFFERENT else Grade.UNDECIDED
        number, expected = constant(given.latex), constant(reference.latex)
        if any(value is None or isinstance(value, complex) for value in (number, expected)):
            return Grade.UNDECIDED
        # The problem may have asked for one unit, so a conversion is not known to be right.
        converted = compare_converted(float(number), given.unit, float(expected), reference.unit)
        return Grade.WRONG if converted is Match.DIFFERENT and number != -expected else Grade.UNDECIDED

    def with_one_unit(self, grade: Grade, answer: Answer, bare: Answer) -> Grade:
        if grade is Grade.CORRECT:
            return Grade.UNDECIDED if answer.unit_in_doubt else grade
        if answer.unit.startswith("percent"):
            # 50% matches both 50 and 0.5.
            number = read_number(answer.latex)
            as_share = f"({answer.latex})/100" if number is None else str(number / 100)
            share = self.structures(Answer(as_share), bare)
            if share is not Grade.WRONG:
                return share
        number, other = constant(answer.latex), constant(bare.latex)
        # "10% less" may be -10, "75 cents" 0.75, and 30° π/6.
        signed = number is not None and -number == other and DIRECTION.search(answer.unit)
        cents = number is not None and number / 100 == other and answer.unit.startswith("cent")
        radians = answer.unit == "degree" and r"\pi" in bare.latex
        return Grade.UNDECIDED if signed or cents or radians else grade

    def structures(self, given: Answer, reference: Answer) -> Grade:
        if len({without_spaces(without_text_commands(answer.latex)) for answer in (given, reference)}) == 1:
            return Grade.CORRECT
        ours, theirs = _structures(given.latex, reference.latex)
        shapes = {ours.shape, theirs.shape}
        if shapes == {Shape.VALUE}:
            return compare_values(given, reference, self.algebra)
        if Shape.RELATION in shapes:
            return self.relations(given.latex, reference.latex)
        if Shape.UNION in shapes:
            same = len(shapes) == 1 and self.in_any_order(ours.parts, theirs.parts) is Grade.CORRECT
            # Sets may also be cut into other pieces.
            pair = given.latex, reference.latex
            return Grade.CORRECT if same else compare_unions(*pair) or self.algebra(*pair)
        if shapes <= {Shape.LIST, Shape.VALUE}:
            return self.lists(ours, theirs)
        if Shape.VALUE in shapes:
            value = ours if ours.shape is Shape.VALUE else theirs
            return Grade.WRONG if is_formula(value.parts[0]) else Grade.UNDECIDED
        return self.sequences(ours, theirs)

    def relations(self, given: str, reference: str) -> Grade:
        for relation, other in ((given, reference), (reference, given)):
            last, expected = constant(relation.rpartition("=")[2].strip()), constant(other)
            if "=" in relation and None not in (last, expected) and not WORD.search(relation):
                # `a + b = 5` gives 5, but 5 is not the line `x + y = 5`.
                grade = self.parts(relation.rpartition("=")[2], other)
                return Grade.UNDECIDED if grade is Grade.CORRECT and relation is reference else grade
        return compare_equations(given, reference) or self.algebra(given, reference)

    def sequences(self, ours: Structure, theirs: Structure) -> Grade:
        """Grade tuples, intervals and matrices, whose order matters."""
        if len(ours.parts) != len(theirs.parts):
            return _wrong_if_legible((*ours.parts, *theirs.parts))
        grade = _all(map(self.parts, ours.parts, theirs.parts))
        if ours.shape is theirs.shape:
            # Only for an interval do the brackets say anything.
            is_tuple = ours.shape is Shape.BRACKETS and (len(ours.parts) > 2 or "angle" in f"{ours}{theirs}")
            return grade if ours.form == theirs.form or is_tuple else Grade.WRONG
        if grade is Grade.CORRECT:
            # A point may come as a column or a bare list. A set or a closed interval is something else.
            forms = {ours.form, theirs.form}
            is_other = "set" in forms or (len(ours.parts) == 2 and forms & {"[]", "[)", "(]"})
            return Grade.UNDECIDED if is_other else grade
        in_another_order = Shape.LIST in (ours.shape, theirs.shape) and (
            self.in_any_order(ours.parts, theirs.parts) is not Grade.WRONG
        )
        return Grade.UNDECIDED if in_another_order else grade

    def lists(self, ours: Structure, theirs: Structure) -> Grade:
        """Order does not matter, unless only one list names its elements. Repeats do."""
        names = [{read_equation(part)[0] for part in side.parts} for side in (ours, theirs)]
        by_position = {""} in names and any(len({n for n in side if "_" not in n}) > 1 for side in names)
        if len(ours.parts) == len(theirs.parts):
            grade = self.in_any_order(ours.parts, theirs.parts)
            if by_position and grade is Grade.CORRECT:
                return grade if _all(map(self.parts, ours.parts, theirs.parts)) is grade else Grade.UNDECIDED
            return grade
        short, long = sorted((ours.parts, theirs.parts), key=len)
        # One of several named values may be all that was asked for, and `2,5` may be a decimal.
        if by_position and len(short) == 1 and self.is_among(short[0], long):
            return Grade.UNDECIDED
        if len(short) == 1 and (number := read_number(".".join(long))) and number == constant(short[0]):
            return Grade.UNDECIDED
        # A double root may be given once.
        if all(self.is_among(part, short) for part in long) and all(self.is_among(p, long) for p in short):
            return Grade.UNDECIDED
        return _wrong_if_legible((*short, *long))

    def is_among(self, part: str, others: Sequence[str]) -> bool:
        return any(self.parts(part, other) is not Grade.WRONG for other in others)

    def in_any_order(self, ours: Sequence[str], theirs: Sequence[str]) -> Grade:
        left, grades = list(theirs), []
        for part in ours:
            found = {}
            for other in sorted(left, key=part.__ne__):
                found[self.parts(part, other)] = other
                if Grade.CORRECT in found:
                    left.remove(other)
                    break
            grades.append(next((g for g in (Grade.CORRECT, Grade.UNDECIDED) if g in found), Grade.WRONG))
            if grades[-1] is Grade.WRONG:
                break
        return _all(grades) if len(ours) == len(theirs) else Grade.WRONG


def _structures(given: str, reference: str) -> tuple[Structure, Structure]:
    """Read `100,200` as a number, unless only as a list does it line up with the other answer."""
    usual = read_structure(given), read_structure(reference)
    as_lists = read_structure(given, False), read_structure(reference, False)
    lined_up = (pair for pair in (usual, as_lists) if len(pair[0].parts) == len(pair[1].parts))
    return next(lined_up, usual)


def _value(latex: str, whole: Answer) -> Answer:
    value = read_part(latex)
    return value if value.unit else value._replace(unit=whole.unit)


def _is_algebra(answer: Answer) -> bool:
    return (
        not answer.unit
        and constant(answer.latex) is None
        and bool(re.search(r"(?<![\\A-Za-z])[A-Za-z]", answer.latex))
    )


def _all(grades: Iterable[Grade]) -> Grade:
    result = Grade.CORRECT
    for grade in grades:
        if grade is Grade.WRONG:
            return grade
        result = grade if grade is Grade.UNDECIDED else result
    return result


def _wrong_if_legible(parts: Iterable[str]) -> Grade:
    """A different number of elements is wrong, unless the commas are those of prose or of `1, 2, ...`."""

    def is_legible(part: str) -> bool:
        answer = read_part(read_equation(part)[1])
        structure = read_structure(answer.latex)
        if len(structure.parts) > 1:
            return all(map(is_legible, structure.parts))
        return bool(answer.choice) or answer.is_text or is_formula(answer.latex)

    return Grade.WRONG if all(map(is_legible, parts)) else Grade.UNDECIDED
