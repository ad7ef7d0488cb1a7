import pytest

from fairtune.errors import InputError
from fairtune.models.networks.resnet import RESNET18
from fairtune.models.space import with_overrides


@pytest.mark.parametrize("width", [16, {"min": 32, "max": 64}, {"choices": [64, 128]}])
@pytest.mark.parametrize("pretrained", [True, {"choices": [False, True]}])
def test_pretrained_weights_fit_only_their_own_width(pretrained, width):
    space = RESNET18.space(1000)
    RESNET18.check(with_overrides(space, {"width": width}))
    RESNET18.check(with_overrides(space, {"pretrained": pretrained}))
    with pytest.raises(InputError, match="needs width = 64"):
        RESNET18.check(with_overrides(space, {"pretrained": pretrained, "width": width}))
