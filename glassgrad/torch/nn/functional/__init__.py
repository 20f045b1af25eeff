"""`torch.nn.functional`. The functions that are imported from `nn` mean the same in both."""

from glassgrad.torch._missing import lacks
from glassgrad.torch.nn.functional.activations import *
from glassgrad.torch.nn.functional.dense import *
from glassgrad.torch.nn.functional.losses import *
from glassgrad.torch.nn.functional.sampling import *
from glassgrad.torch.nn.functional.windows import *
from nn.functional import adaptive_avg_pool1d as adaptive_avg_pool1d
from nn.functional import adaptive_avg_pool2d as adaptive_avg_pool2d
from nn.functional import batch_norm as batch_norm
from nn.functional import conv1d as conv1d
from nn.functional import conv2d as conv2d
from nn.functional import conv_transpose2d as conv_transpose2d
from nn.functional import cosine_similarity as cosine_similarity
from nn.functional import dropout as dropout
from nn.functional import elu as elu
from nn.functional import gaussian_nll_loss as gaussian_nll_loss
from nn.functional import gelu as gelu
from nn.functional import group_norm as group_norm
from nn.functional import instance_norm as instance_norm
from nn.functional import layer_norm as layer_norm
from nn.functional import leaky_relu as leaky_relu
from nn.functional import logsigmoid as logsigmoid
from nn.functional import mish as mish
from nn.functional import normalize as normalize
from nn.functional import one_hot as one_hot
from nn.functional import pad as pad
from nn.functional import pairwise_distance as pairwise_distance
from nn.functional import pixel_shuffle as pixel_shuffle
from nn.functional import pixel_unshuffle as pixel_unshuffle
from nn.functional import prelu as prelu
from nn.functional import relu6 as relu6
from nn.functional import rms_norm as rms_norm
from nn.functional import scaled_dot_product_attention as scaled_dot_product_attention
from nn.functional import selu as selu
from nn.functional import sigmoid as sigmoid
from nn.functional import silu as silu
from nn.functional import tanh as tanh
from nn.functional import unfold as unfold

__getattr__ = lacks(__name__)
