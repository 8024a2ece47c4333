import random
import shutil
import subprocess

import numpy as np
import pyarrow as pa
import pytest

from imbtree.io._arff_dates import DateFormat

# Reads lines of "pattern|milliseconds" to format, or "pattern|=text", and prints the text and its
# strict parse in UTC.
JAVA = """
import java.text.*;
import java.util.*;

class Dates {
    public static void main(String[] args) {
        Scanner lines = new Scanner(System.in);
        while (lines.hasNextLine()) {
            String[] parts = lines.nextLine().split("[|]");
            SimpleDateFormat format = new SimpleDateFormat(parts[0], Locale.US);
            format.setLenient(false);
            format.setTimeZone(TimeZone.getTimeZone(parts[2]));
            String text = parts[1].startsWith("=")
                ? parts[1].substring(1) : format.format(new Date(Long.parseLong(parts[1])));
            format.setTimeZone(TimeZone.getTimeZone("UTC"));
            ParsePosition end = new ParsePosition(0);
            Date date = format.parse(text, end);
            boolean fits = date != null && end.getIndex() == text.length();
            System.out.println(text + "|" + (fits ? date.getTime() : "NaT"));
        }
    }
}
"""
PATTERNS = [
    "yyyy-MM-dd'T'HH:mm:ss", "dd/MM/yy", "M/d/y", "yyMMddHHmmss", "yyyyMMdd", "yyyy", "yyyy-MM",
    "HH:mm", "kk:mm:ss.S", "K:mm a", "hh:mm", "yyyy-DDD", "yyyyDDD", "d MMM yyyy", "LLLL yyyy",
    "EEEE, MMMM d, ''yy", "yyyy.MM.dd G 'at' HH:mm:ss z", "hh 'o''clock' a", "ddMMMyyyy",
    "EEE MMM dd HH:mm:ss zzz yyyy", "yyyy-MM-dd HH:mm:ss.SSSSSS", "yyyy-MM-dd HH:mm:ss.SSSZ",
    "yyyy-MM-dd HH:mmX", "yyyy-MM-dd HH:mmXX", "yyyy-MM-dd HH:mmXXX", "yyyy-MM-dd u", "d% M.yyy",
]  # fmt: skip
ZONES = ["UTC", "GMT+05:30", "GMT-03:00", "America/Los_Angeles", "America/Chicago", "Europe/Paris"]
TYPED = [
    ("yyyy-MM-dd", "2024-2-3"), ("yyyy-MM-dd", "2023-02-29"), ("yyyy-MM-dd", "2024-13-01"),
    ("yyyy-MM-dd", "2024- 02- 03"), ("dd/MM/yy", "01/02/1865"), ("yy-DDD", "23-366"),
    ("HH:mm", "24:00"), ("kk:mm", "24:00"), ("hh:mm a", "13:00 PM"), ("hh:mm a", "12:05 am"),
    ("HH:mm a", "13:00 AM"), ("ss.S", "01.5"), ("ss.SSS", "01.1000"), ("d MMM yy", "3 JANUARY 24"),
    ("EEE yyyy-MM-dd", "Mon 2024-01-02"), ("HH:mm z", "12:00 GMT+1:00"), ("HH:mm Z", "12:00 EST"),
    ("HH:mm z", "12:00 +0130"), ("HH:mm X", "12:00 Z"), ("HH:mm XXX", "12:00 +0100"),
    ("yyyyMMdd", "2024011"), ("yyyy-MM-dd", "9999-12-31"), ("yyyy", "now"), ("HH:mm z", "1:00 jst"),
]  # fmt: skip


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_dates_are_read_as_java_reads_them(tmp_path):
    rng = random.Random(0)
    jobs = [(pattern, f"={text}", "UTC") for pattern, text in TYPED] + [
        (pattern, str(rng.randrange(0, 4 * 10**12)), zone)
        for pattern in PATTERNS
        for zone in ZONES * 3
    ]
    (source := tmp_path / "Dates.java").write_text(JAVA)
    lines = "".join("|".join(job) + "\n" for job in jobs)
    answers = subprocess.check_output(["java", source], input=lines, text=True).splitlines()
    wrong = []
    for (pattern, *_), answer in zip(jobs, answers, strict=True):
        text, expected = answer.split("|")
        (found,) = DateFormat(pattern).parse(pa.array([text])).astype("datetime64[ms]")
        if ("NaT" if np.isnat(found) else str(found.astype(int))) != expected:
            wrong.append((pattern, text, found, expected))
    assert not wrong


@pytest.mark.parametrize("zone", ["IST", "BST", "Mars"])
def test_a_zone_name_that_is_not_certain_is_refused(read, zone):
    with pytest.raises(ValueError, match=r"line 3, column 'd'.* is not a date"):
        read(f"@attribute d date 'HH:mm z'\n@data\n'12:00 {zone}'\n")
