"""What the kit finds by playing with a model alone."""

import conformance
from conformance.protocols.like.spec import LikeSpec
from conformance.protocols.like.study import study
from tests.faulty.like_cases import Notes, RightNotes, RightTasks, Tasks


def first(items, most):
    return list(items)[:most]


def test_a_tour_uses_a_key_again_after_its_task_is_done():
    spec = LikeSpec.before_opening(Tasks, False)

    tours = [[each.op for each in tour.steps] for tour in spec.tours(1500, first)[:30]]

    assert ["add()", "claim()", "finish()", "add()"] in tours


def test_a_label_and_a_filtered_tag_steer_and_a_text_does_not():
    assert study(Notes).planner.roles.payloads == {"put.text"}


def test_the_right_subjects_pass():
    for subject, model in ((RightTasks, Tasks), (RightNotes, Notes)):
        options = {"durability": "none", "profile": "quick", "seed": 1}
        assert conformance.check(subject, like=model, **options).ok
