"""A stand-in for a ResNet, small enough for a checkpoint that lives in a repository."""

from torch import nn

NAME = "resnet_of_old_checkpoints"


class Backbone(nn.Module):
    """ACT runs the children up to `layer4`, and the other policies all but the last two."""

    def __init__(self, norm_layer=nn.BatchNorm2d, **_):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 16, kernel_size=3, stride=2, bias=False)
        self.bn1 = norm_layer(16)
        self.relu = nn.ReLU()
        self.layer4 = nn.Conv2d(16, 6, kernel_size=3, stride=2)
        self.avgpool = nn.Identity()
        self.fc = nn.Linear(6, 1)
