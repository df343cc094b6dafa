import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import httpx
import numpy as np
import pytest

from edgeship.formats.images import encode_jpeg
from edgeship.formats.mot import read_mot
from edgeship.video.feeds import open_feed
from tests.scenes import scene
from tests.support import edgeship, environment

RGB, BOXES = scene(60)


def frame(number):
    """The scene, swaying."""
    shift = round(6 * np.sin(number / 3))
    return cv2.warpAffine(
        RGB, np.float32([[1, 0, shift], [0, 1, 0]]), RGB.shape[1::-1], borderMode=cv2.BORDER_REPLICATE
    )


@pytest.fixture
def engine(run):
    return run.out / "engines/onnx-fp32"


@contextmanager
def stream(frames_per_connection):
    """A camera's motion JPEG at about 50 frames a second, whose connection drops."""

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            server.connections += 1
            with suppress(OSError):
                for number in range(frames_per_connection):
                    jpeg = encode_jpeg(frame(number))
                    self.wfile.write(
                        b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
                    )
                    time.sleep(0.02)

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        server.connections, server.url = 0, f"http://127.0.0.1:{server.server_port}/camera.mjpg"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_a_folder_of_frames_gives_rows_a_video_and_a_report(engine, tmp_path, browser_page):
    (tmp_path / "frames").mkdir()
    for number in range(30):
        (tmp_path / f"frames/{number}.jpg").write_bytes(encode_jpeg(frame(number)))
    extras = ("--video", "drawn.mp4", "--report", "flight.html", "--stabilise", "--fps", "10")
    edgeship("track", engine, "frames", "--out", "tracks.txt", *extras, cwd=tmp_path)
    rows = read_mot(tmp_path / "tracks.txt")
    assert all(sorted(rows[number][:, 0]) == [1, 2, 3] for number in range(4, 31))
    assert sorted(rows[20][:, 1:5].tolist()) == [pytest.approx(box, abs=4) for box in sorted(box[1:] for box in BOXES)]
    assert cv2.VideoCapture(str(tmp_path / "drawn.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 30
    browser_page.goto((tmp_path / "flight.html").as_uri())
    captions = [each.split() for each in browser_page.locator("figcaption").all_inner_texts()]
    assert sorted((each[1], each[-1]) for each in captions) == sorted((name, "00:02.9") for name, *_ in BOXES)
    assert (
        browser_page.evaluate("[...document.images].map(image => Math.max(image.naturalWidth, image.naturalHeight))")
        == [96] * 3
    )
    assert (
        "is a folder or an input"
        in edgeship(
            "track", engine, "drawn.mp4", "--out", "b.txt", "--video", "drawn.mp4", cwd=tmp_path, succeeds=False
        ).stderr
    )


def test_a_file_of_detections_is_tracked_across_its_gaps_and_is_never_overwritten(tmp_path):
    rows = [f"{number};-1;{10 + number};21;40;80;1,0" for number in (*range(12, 7, -1), *range(1, 7), 90_000_000)]
    (tmp_path / "det.txt").write_text("\ufeffframe;id\r\n" + "\r\n".join(rows))
    edgeship("track", "--detections", "det.txt", "--fps", "25", "--out", "tracks.txt", cwd=tmp_path)
    tracks = read_mot(tmp_path / "tracks.txt")
    assert [tracks[number][0, :5].tolist() for number in (7, 12)] == [
        pytest.approx([1, left, 20, left + 40, 100], abs=1) for left in (16, 21)
    ]
    (tmp_path / "gt.txt").write_text("1,1,10,10,ten,10,1")
    for detections, out, message in [
        ("det.txt", "det.txt", "an input"),
        ("det.txt", "gt.txt", "does not hold such results"),
        ("gt.txt", "a.txt", "gt.txt line 1"),
    ]:
        assert (
            message
            in edgeship(
                "track", "--detections", detections, "--fps", "25", "--out", out, cwd=tmp_path, succeeds=False
            ).stderr
        )


def test_a_live_feed_drops_stale_frames_and_survives_a_lost_connection():
    with stream(40) as camera:
        frames, numbers = open_feed(camera.url, None).frames(), []
        while camera.connections < 3:
            numbers.append(next(frames).number)
            time.sleep(0.1)
        frames.close()
    assert (np.diff(numbers).min() > 0, numbers[-1] > 70, len(numbers) < numbers[-1] / 2) == (True, True, True)


def test_the_live_view_shows_the_feed_and_its_button_switches_detection(engine, tmp_path, browser_page):
    with stream(100_000) as camera:
        arguments = ["edgeship", "track", engine, camera.url, "--out", tmp_path / "tracks.txt", "--serve", "--port=0"]
        with subprocess.Popen(arguments, env=environment(), stdout=subprocess.PIPE, text=True) as process:
            try:
                browser_page.goto(url := process.stdout.readline().split()[-1], wait_until="domcontentloaded")
                browser_page.wait_for_function("document.images[0].naturalWidth == 160")
                browser_page.get_by_text("3 objects").wait_for()
                browser_page.get_by_role("button", name="Turn detection off").click()
                browser_page.wait_for_function(
                    "fetch('state').then(each => each.json()).then(state => state.objects == 0)"
                )
                browser_page.get_by_role("button", name="Turn detection on").click()
                browser_page.get_by_text("3 objects").wait_for()
                assert float(browser_page.inner_text("#fps").split()[0]) > 0
                assert httpx.get(f"{url}state", headers={"Host": "other.test"}).status_code == 403
            finally:
                process.terminate()
                process.communicate()
    assert (url.startswith("http://127.0.0.1:"), process.returncode) == (True, 0)
    assert len(read_mot(tmp_path / "tracks.txt")) > 5
