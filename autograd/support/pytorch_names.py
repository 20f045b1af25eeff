"""The names that only PyTorch has, and the error that leads from `autograd` to their package."""

from collections.abc import Callable

_NAMES = """
Function Generator Size Variable accelerator acos addcdiv addcmul addmm allclose amax amin as_tensor
asin atan atan2 atanh autograd backends baddbmm bincount bool bucketize byte cat cdist chunk clamp
clamp_max clamp_min clone concat count_nonzero cross cuda det device diag_embed dist distributions
div double dtype e empty empty_like enable_grad eq equal finfo flatten float float16 float32 float64
floor_divide from_numpy func gather ge get_default_dtype gt half iinfo index_add index_select inf
inference_mode int int16 int32 int64 int8 inverse is_grad_enabled is_tensor isclose le lerp lgamma
load logical_not logit logspace long lt manual_seed masked_fill masked_select median meshgrid
movedim mul nan nan_to_num narrow ne neg nn nonzero numel optim permute pi pow random remainder
repeat_interleave rsqrt save scatter scatter_add searchsorted select set_default_dtype
set_float32_matmul_precision set_grad_enabled set_printoptions short std_mean sub t take_along_dim
tensor tensor_split testing topk trunc uint8 unbind unflatten unique unsqueeze utils var_mean
"""


def with_upgrade_step(lookup: Callable[[str], object]) -> Callable[[str], object]:
    """The package's `__getattr__`, which for one of PyTorch's names says where that is."""

    def attribute(name: str) -> object:
        if name in _NAMES.split():
            raise AttributeError(
                f"autograd has no {name!r}, which is PyTorch's name. For PyTorch's functions, "
                "write `from glassgrad import torch` in place of `import autograd as torch`."
            )
        return lookup(name)

    return attribute
