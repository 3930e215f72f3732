"""Seeded programs that also use images, under all the control flow of `random_programs`."""

from lowering.differential import Kernel
from lowering.random_programs import VARYING, Generator

FORMATS = ["rgba32ui", "rg32ui", "r32ui", "rgba16ui", "rg16ui", "r16ui", "rgba8ui", "r8ui"]
ADDRESS_MODES = ["clamp", "repeat", "mirror", "border", "once"]


class ImageGenerator(Generator):
    def __init__(self, seed, strays):
        """If it `strays`, some coordinates are out of range."""
        super().__init__(seed, subgroups=False)
        self.strays = strays
        # Out of range, a device may give either alpha for a format that has none.
        formats = [name for name in FORMATS if "rgba" in name or not strays]
        self.plane, self.volume = (f"mips_{self.pick(formats)}_{n}" for n in ("plane", "volume"))
        self.stored = self.pick(FORMATS)
        self.smooth = "_".join(["linear", *self.random.sample(ADDRESS_MODES, 2), "smooth"])

    def coordinates(self, place, *extents):
        def one(extent):
            x = self.pattern(place, 1) if self.chance(0.7) else self.pick(place.varying)
            return x if self.strays and self.chance(0.5) else f"{x} % {extent}u"

        return f"ivec{len(extents)}({', '.join(map(one, extents))})"

    def load(self, place):
        if self.chance(0.3):
            return super().load(place)
        if self.chance(0.25):  # The filtered value is a multiple of 1/64.
            at = f"(vec2({self.coordinates(place, 200, 200)} & 127) / 2.0 - 9.75) / vec2(SIZE2)"
            return f"uint(round(texture({self.smooth}, {at}).{self.pick('xyzw')} * 64.0 + 256.0))"
        fetches = [
            f"{self.plane}, {self.coordinates(place, 37, 21)}, 0",
            f"{self.plane}, {self.coordinates(place, 9, 5)}, int({self.pick(VARYING)} % 3u)",
            f"{self.volume}, {self.coordinates(place, 11, 6, 5)}, 0",
        ]
        return f"folded(texelFetch({self.pick(fetches)}))"

    def store(self, place):
        if self.chance(0.3):
            return super().store(place)
        value, name = self.value(place), self.pick(VARYING)
        return self.pick(
            [
                [f"imageStore(stored, OWN2, ({value} + uvec4(1, 2, 3, 4)) & 255u);"],
                [f"{name} += folded(imageLoad(stored, OWN2));"],
                [f"imageAtomicAdd(counts, {self.coordinates(place, 37, 21)}, {value});"],
            ]
        )

    def assignment(self, place):
        if self.chance(0.5):
            return super().assignment(place)
        return self.store(place) if self.chance(0.4) else [f"trail += {self.load(place)};"]

    def program(self):
        harness = '#include "harness.glsl"\n'
        declarations = [
            '#include "images.glsl"',
            f"layout(binding = 5) uniform usampler2D {self.plane};",
            f"layout(binding = 6) uniform usampler3D {self.volume};",
            f"layout(binding = 7) uniform sampler2D {self.smooth};",
            f"layout(binding = 8, {self.stored}) uniform uimage2D stored;",
            "layout(binding = 9, r32ui) uniform uimage2D counts;",
        ]
        return super().program().replace(harness, harness + "\n".join(declarations) + "\n")


def random_image_kernel(seed):
    """Those with odd seeds go out of range."""
    text = ImageGenerator(seed, strays=seed % 2 == 1).program()
    return Kernel(f"image_seed_{seed}", f"image_seed_{seed}.comp", text, workgroups=(2, 2, 1))
