"""A job's bytes should not depend on which vector instructions a worker happens to have."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import PROJECT

# cv2.resize, linear on floats or cubic, which x86 builds hand to Intel's IPP.
NEED_THE_SAME_IPP = {"rcnn-train", "rcnn-eval"} | {
    f"paddle-yolo-{mode}" for mode in ("train", "eval", "test")
}


@pytest.fixture(scope="module")
def digests(made):
    def run(**environment):
        command = [sys.executable, "-m", "tests.product.every_recipe", made.coco.parent]
        printed = subprocess.check_output(command, cwd=PROJECT, env=os.environ | environment)
        return json.loads(printed)

    kernels, usual = run()
    without_ipp_kernels, without_ipp = run(OPENCV_IPP="disabled")
    plain_kernels, plain = run(
        OPENCV_IPP="disabled",
        OPENCV_CPU_DISABLE=",".join(kernels["opencv"]),
        NPY_DISABLE_CPU_FEATURES=" ".join(kernels["numpy"]),
        JSIMD_FORCENONE="1",  # libjpeg-turbo's switch
    )
    assert without_ipp_kernels == kernels | {"ipp": False}
    assert plain_kernels == {"opencv": [], "numpy": [], "ipp": False}
    return {"usual": usual, "without IPP": without_ipp, "plain": plain}


def differing(one, other):
    return {recipe for recipe in one if one[recipe] != other[recipe]}


def test_without_ipp(digests):
    assert differing(digests["usual"], digests["without IPP"]) <= NEED_THE_SAME_IPP


def test_without_vector_instructions_as_well(digests):
    assert not differing(digests["without IPP"], digests["plain"])
