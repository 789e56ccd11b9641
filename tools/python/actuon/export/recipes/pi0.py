"""pi0, whose action expert reads the state as one more token."""

from actuon.export.framing import OwnResize
from actuon.export.paligemma import PaliGemmaFlow
from actuon.export.pixel_formats import Size


class Pi0(PaliGemmaFlow):
    def own_resize(self) -> OwnResize:
        return OwnResize(Size(*self.config.image_resolution), "on both sides")


RECIPE = Pi0
