import numpy as np


def shrink(case):
    picture = case.device.image(np.ones((2, 2), np.float32))
    small = case.device.empty_image((1, 1), "r32f")
    case.dispatch(1, [picture, small])
    assert small.numpy().item() == 2
    case.agree(small)
