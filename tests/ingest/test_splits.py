import io
import shutil
from collections import defaultdict
from itertools import pairwise

import pytest
from PIL import Image

from edgeship.formats.dataset import SPLITS, Dataset
from edgeship.formats.folders import folder_digest
from edgeship.ingest.sample import generate_sample
from tests.ingest.support import ingested, notes, picture, read_back
from tests.scenes import voc_xml

CAR = voc_xml([("car", 8, 12, 40, 42)])


def stills(pictures):
    return {
        name: content
        for stem, own in pictures.items()
        for name, content in {f"{stem}.png": own, f"{stem}.xml": CAR}.items()
    }


def sequence(name, frames):
    rows = "\n".join(f"{frame},1,9,13,32,30,1,1,1" for frame in range(1, frames + 1))
    return {f"{name}/gt/gt.txt": rows} | {f"{name}/img1/{frame:06}.jpg": None for frame in range(1, frames + 1)}


def frame_splits(root, files):
    ingested(root, files)
    return {(image.entry["video"], image.entry["frame"]): image.split for image in read_back(root / "out")}


def test_listed_splits_are_kept(tmp_path):
    lists = {"trainval": "a\nb\n", "train": "a\n", "val": "\ufeffB\r\n\r\n", "test": "c.jpg"}
    files = stills(dict.fromkeys("abc")) | {f"ImageSets/Main/{split}.txt": text for split, text in lists.items()}
    assert {name: image.split for name, image in ingested(tmp_path, files).items()} == {
        "a.png": "train",
        "b.png": "val",
        "c.png": "test",
    }


def test_adding_stills_moves_no_old_one(tmp_path):
    def splits(count):
        found = ingested(tmp_path, stills({f"IMG_{number}": None for number in range(count)}), out=f"out{count}")
        return {name: image.split for name, image in found.items()}

    few = splits(30)
    assert (len(few), set(few.values())) == (30, set(SPLITS))
    assert few.items() <= splits(60).items()


def test_identical_images_and_augmented_copies_share_a_split(tmp_path):
    pictures = {f"{copy}{number}": picture(number) for number in range(20) for copy in "ab"}
    pictures |= {f"r{number}_jpg.rf.{copy}": None for number in range(20) for copy in "ab"}
    split = {name.removesuffix(".png"): image.split for name, image in ingested(tmp_path, stills(pictures)).items()}
    for number in range(20):
        assert (split[f"a{number}"], split[f"r{number}_jpg.rf.a"]) == (
            split[f"b{number}"],
            split[f"r{number}_jpg.rf.b"],
        )
    assert set(split.values()) == set(SPLITS)


def test_a_training_copy_of_a_test_image_is_left_out_even_with_other_metadata(tmp_path):
    picture(0).save(resaved := io.BytesIO(), "PNG", compress_level=0)
    (near := picture(0)).putpixel((0, 0), tuple(level ^ 1 for level in near.getpixel((0, 0))))
    found = ingested(
        tmp_path, stills({"test/a": picture(0), "val/v": None, "train/copy": resaved.getvalue(), "train/near": near})
    )
    assert found.keys() == {"a.png", "v.png", "near.png"}
    assert notes(tmp_path, "copies of a test image") == {"train/copy.png (as test/a.png)": 1}
    assert len(list((tmp_path / "out/images").iterdir())) == 3


def test_a_given_image_stays_wherever_its_training_copy_would_have_been_drawn(tmp_path):
    pictures = {f"{split}/{split}{number}": picture(number) for number in range(20) for split in ("train", "val")}
    assert ingested(tmp_path, stills(pictures), test_share=0.4).keys() == {f"val{number}.png" for number in range(20)}


@pytest.mark.parametrize("videos", [3, 4, 7])
def test_each_video_stays_in_one_split_also_when_more_are_added(videos, tmp_path):
    def splits(count):
        found = frame_splits(
            tmp_path, {name: own for at in range(count) for name, own in sequence(f"v{at}", 4 + at).items()}
        )
        return {(video, split) for (video, _), split in found.items()}

    few = splits(videos)
    assert (len(few), {split for _, split in few}) == (videos, set(SPLITS))
    assert few < splits(videos + 5)


def test_one_video_is_cut_into_blocks_with_gaps_that_stay_as_it_grows(tmp_path):
    short = frame_splits(tmp_path, sequence("v", 200))
    changes = [(short[a], short[b], b[1] - a[1] - 1) for a, b in pairwise(sorted(short)) if short[a] != short[b]]
    assert changes == [("train", "val", 8), ("val", "test", 8)]
    assert (notes(tmp_path, "blocks of time"), len(notes(tmp_path, "in the gaps"))) == ({"v": 1}, 200 - len(short))
    assert short.items() < frame_splits(tmp_path, sequence("v", 260) | sequence("w", 9) | sequence("x", 9)).items()


def test_plain_images_that_are_frames_are_recognised(tmp_path):
    frames = {
        f"flight{video}_{at:03}": Image.blend(picture(video), picture((video, at)), 0.2)
        for video in range(5)
        for at in range(8)
    }
    by_video = defaultdict(set)
    for name, image in ingested(tmp_path, stills(frames)).items():
        by_video[name.partition("_")[0], image.entry["video"]].add(image.split)
    assert [len(splits) for splits in by_video.values()] == [1] * 5


def test_the_sample_is_the_same_each_time_and_is_called_generated(tmp_path):
    for name in ("data", "again"):
        generate_sample(tmp_path / name, images=12)
    assert folder_digest(tmp_path / "data") == folder_digest(tmp_path / "again")
    assert len(ingested(tmp_path)) == 12
    assert Dataset(tmp_path / "out").info.generated


def test_the_report_opens_alone_and_users_text_stays_text(tmp_path, browser_page):
    markup = "<img src=x onerror=alert(1)>"
    files = stills(dict.fromkeys(["train/a", "val/b", "test/c"])) | {
        "train/a.xml": voc_xml([(markup, 1, 1, 99, 9), ("car", 1, 1, 9, 9)])
    }
    ingested(tmp_path, files)
    browser_page.goto(shutil.move(tmp_path / "out/report.html", tmp_path / "alone.html").as_uri())
    assert browser_page.evaluate("[...document.images].map(image => image.naturalWidth)") == [640] * 3
    assert f"Missing from test: {markup}" in browser_page.inner_text("body")
    assert "train/a.png" in browser_page.locator("details", has_text="clipped").text_content()
