"""Images as inputs. Usage: test_cli_images.py QEXACT"""

import subprocess
import zlib
from pathlib import Path

from support import pictures as pic
from support import tiny_model as tm
from support.command import CommandTest, main, reshape
from support.pictures import exif, jpeg, png

IMAGES = Path(__file__).resolve().parents[1] / "data" / "images"
COLOURS = [[(255, 0, 0), (0, 255, 0), (0, 0, 255)], [(10, 20, 30), (0, 0, 0), (255, 255, 255)]]


def flat(rows):
    return [value for row in rows for pixel in row for value in pixel]


def any_size(channels):
    return reshape([1, 1, 1, channels], [-1], tm.UINT8, signature=[1, -1, -1, channels])


class ImageTest(CommandTest):
    decoders = None

    def setUp(self):
        super().setUp()
        if ImageTest.decoders is None:
            run = [self.command, "run", self.write("model", any_size(1))]
            lines = [[*run, self.write("a", png([[0]]))], [*run, self.write("b", jpeg([[0]]))]]
            said = [subprocess.run(x, cwd=self.folder, capture_output=True).stderr for x in lines]
            ImageTest.decoders = b"built without" not in b"".join(said)
        if not ImageTest.decoders:
            self.skipTest("the command was built without libjpeg or libpng")

    def pixels(self, data, *words, channels=3):
        return self.output(any_size(channels), data, *words)[1]

    def blocks(self, data, size="3x2", channels=3):
        return self.pixels(data, "--size", size, "--filter", "nearest", channels=channels)


class Decoding(ImageTest):
    def test_every_form_of_png(self):
        def changed(change):
            return [[change(pixel) for pixel in row] for row in COLOURS]

        palette = {"PLTE": bytes(flat(COLOURS)), "tRNS": b"\0\x80"}
        for data in [
            png(COLOURS, pic.RGB),
            png(COLOURS, pic.RGB, interlaced=True),
            png(COLOURS, pic.RGB, gAMA=b"\0\1\0\0"),
            png(changed(lambda p: (*p, 7)), pic.RGBA),
            png(changed(lambda p: tuple(v * 256 + 200 for v in p)), pic.RGB, 16),
            png([[0, 1, 2], [3, 4, 5]], pic.PALETTE, 4, **palette),
        ]:
            self.assertEqual(self.pixels(data), flat(COLOURS))
        for data in [
            png([[0, 85, 255]]),
            png([[0, 1, 3]], depth=2),
            png([[255, 85 * 256, 65535]], depth=16),
            png([[(0, 9), (85, 0), (255, 255)]], pic.GREY_ALPHA),
        ]:
            self.assertEqual(self.pixels(data), [0, 0, 0, 85, 85, 85, 255, 255, 255])

    def test_every_form_of_jpeg(self):
        for progressive in (False, True):
            self.assertEqual(self.blocks(jpeg(COLOURS, progressive=progressive)), flat(COLOURS))
        self.assertEqual(self.blocks(jpeg([[3, 200]]), "2x1"), [3, 3, 3, 200, 200, 200])
        self.assertEqual(self.blocks(jpeg([[(255, 100, 0, 51)]]), "1x1"), [51, 20, 0])

    def test_colours_become_grey(self):
        self.assertEqual(self.pixels(png(COLOURS, pic.RGB), channels=1), [76, 150, 29, 18, 0, 255])

    def test_exif_turns_an_image_upright(self):
        stored = [[1, 2, 3], [4, 5, 6]]
        shown = ["123456", "321654", "654321", "456123", "142536", "415263", "635241", "362514"]
        for turn, digits in enumerate(shown, 1):
            data = jpeg(stored, exif_data=exif(turn, "<>"[turn % 2]))
            self.assertEqual(
                self.blocks(data, "3x2" if turn < 5 else "2x3", 1), [*map(int, digits)]
            )
        self.assertEqual(self.pixels(png(stored, eXIf=exif(6)), channels=1), [4, 1, 5, 2, 6, 3])

    def test_an_orientation_in_xmp_is_ignored(self):
        xmp = b'XML:com.adobe.xmp\0\0\0\0\0<rdf:Description tiff:Orientation="6"/>'
        self.assertEqual(self.pixels(png([[1, 2], [3, 4]], iTXt=xmp), channels=1), [1, 2, 3, 4])

    def test_damaged_images_are_refused(self):
        whole = png(COLOURS, pic.RGB)
        for data in (whole[:5], whole[:-20], whole[:45] + b"?" + whole[46:]):
            self.fails("file2: cannot decode the PNG image", "run", any_size(3), data)
        for data in (b"\xff\xfe", jpeg(COLOURS)[:40], jpeg(COLOURS)[:-12]):
            self.fails("file2: cannot decode the JPEG image", "run", any_size(3), data)

    def test_limits(self):
        for data in [
            png([[0]], size=(20000, 20000)),
            png([[0]], size=(2**31 - 1, 1)),
            jpeg([[0]], size=(60000, 60000), progressive=True),
        ]:
            self.fails("past the image size limit", "run", any_size(3), data)
        data = jpeg([[0]], progressive=True)
        last = data.rindex(b"\xff\xda")
        many = data[:-2] + data[last:-2] * 200 + data[-2:]
        self.fails("limit of 100 scans", "run", any_size(3), many)


class Preprocessing(ImageTest):
    def test_fitting(self):
        data = png([[10, 20, 30, 40], [50, 60, 70, 80]])
        for words, expected in [
            (["--size", "2x2"], [17, 33, 57, 73]),  # weights of 3/7, 3/7 and 1/7
            (["--size", "2x2", "--no-antialias"], [15, 35, 55, 75]),
            (["--size", "2x2", "--filter", "nearest"], [20, 40, 60, 80]),
            (["--size", "2x2", "--fit", "crop"], [20, 30, 60, 70]),
            (["--size", "2x1", "--crop", "0.5"], [20, 30]),
            (["--size", "4x4", "--fit", "pad"], [0] * 4 + [*range(10, 90, 10)] + [0] * 4),
        ]:
            self.assertEqual(self.pixels(data, *words, channels=1), expected, words)

    def test_layouts(self):
        data, values = png(COLOURS, pic.RGB), flat(COLOURS)
        planes = values[0::3] + values[1::3] + values[2::3]
        self.assertEqual(self.output(reshape([2, 3, 3], [-1], tm.UINT8), data)[1], values)
        narrow = png([row[:2] for row in COLOURS], pic.RGB)
        expected = [value for at, value in enumerate(planes) if at % 3 < 2]
        self.assertEqual(self.output(reshape([1, 3, 2, 2], [-1], tm.UINT8), narrow)[1], expected)
        self.assertEqual(self.output(reshape([1, 1, 2], [-1]), png([[0, 255]]))[1], [-128, 127])
        self.assertEqual(self.pixels(data, "--bgr")[9:12], [30, 20, 10])
        self.fails(
            "not an image: expected an array of int8 [1, 4]", "run", reshape([1, 4], [4]), data
        )
        self.fails("takes only [2, 3, 3]", "run", reshape([2, 3, 3], [-1]), data, "--size", "4x4")

    def test_ranges(self):
        data, shape = png([[(10, 20, 30)]], pic.RGB), [1, 1, 1, 3]
        words = ["--mean", "0,10,40", "--std", "2"]
        self.assertEqual(
            self.output(reshape(shape, [3], zero_points=[1]), data, *words)[1], [11, 11, -9]
        )
        result = self.qexact("run", reshape(shape, [3]), data, "--std", "0.25", warns=True)
        self.assertIn("clipped 2 values", result.stderr)
        real = reshape(shape, [3], tm.FLOAT32)
        self.assertEqual(self.output(real, data, *words)[1], [5, 5, -5])
        self.fails("does not tell the range of its pixels", "run", real, data)

        tensors = [tm.tensor(shape, tm.FLOAT32), tm.tensor(shape, zero_points=[-128])]
        quantizing = tm.model([tm.builtin(tm.QUANTIZE)], tensors, [tm.operator([0], [1])])
        self.assertEqual(self.output(quantizing, data)[1], [-118, -108, -98])

    def test_the_steps_are_always_stated(self):
        files = [reshape([1, 4, 6, 3], [-1]), png(COLOURS, pic.RGB)]
        steps = "3x2 image, stretch to 6x4 (bilinear), RGB, pixels as -64 to 63.5 (assumed; "
        for words in (["run"], ["run", "-o", "out"], ["diff", "--against", "portable"]):
            self.assertIn(steps, self.qexact(*words, *files).stdout)
        text = self.qexact("run", *files, "-o", "out", "--std", 255).stdout
        self.assertRegex(text, "^input 0: .* pixels as 0 to 1\n$")

    def test_the_bytes_are_pillows(self):
        """The files are noise. Each CRC-32 is that of Pillow 12.3's
        Image.open(file).convert("RGB").resize(size, filter).tobytes()."""
        for file, name, *checksums in [
            ("baseline.jpg", "bilinear", 0xFA85EF45, 0x123C16C0),
            ("progressive.jpg", "bicubic", 0xEF6178A4, 0x54CCDEC2),
            ("grey.jpg", "lanczos", 0x068B027C, 0xA7D79A2C),
            ("cmyk.jpg", "nearest", 0xBCF3D526, 0x1108FA88),
        ]:
            for size, checksum in zip(("16x9", "100x21"), checksums, strict=True):
                found = self.pixels(IMAGES / file, "--size", size, "--filter", name)
                self.assertEqual(zlib.crc32(bytes(found)), checksum, (file, size))


if __name__ == "__main__":
    main()
