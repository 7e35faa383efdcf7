#!/usr/bin/env python3
"""Builds a release and packs it: the Lambda package, an archive, and a wheel for pipx and uvx.

Equal binaries give equal files, so a rebuilt Lambda package does not show up in a plan.
"""

import argparse
import base64
import gzip
import hashlib
import io
import os
import platform
import re
import stat
import struct
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
PACKAGE = "eksmith-drainer.zip"
README = "crates/README.md"
LICENCES = ["LICENSE-APACHE", "LICENSE-MIT"]
# The glibc of Lambda's provided.al2023 runtime.
LAMBDA_GLIBC = (2, 34)
# The oldest glibc that Rust's standard library supports.
OLDEST_GLIBC = (2, 17)
# 1980-01-01, the earliest date that a zip file can hold.
EPOCH = 315532800
ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
EM_X86_64 = 62
SHT_GNU_VERNEED = 0x6FFFFFFE
USE_READY_PACKAGE = f"Build {PACKAGE} on x86_64 Linux with glibc 2.34 or older, and pass it with --lambda-package."


class Member(NamedTuple):
    name: str
    data: bytes
    executable: bool = False

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644


def symbol_versions(elf: bytes) -> Iterator[bytes]:
    """The versions that the loader looks for in shared libraries; none for a static executable."""
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    entry_size, count = struct.unpack_from("<HH", elf, 0x3A)
    sections = [struct.unpack_from("<4xI16xQ8xII", elf, table + index * entry_size) for index in range(count)]
    for kind, library_at, link, libraries in sections:
        if kind != SHT_GNU_VERNEED:
            continue
        strings = sections[link][1]
        for _ in range(libraries):
            versions, first, next_library = struct.unpack_from("<2xH4xII", elf, library_at)
            version_at = library_at + first
            for _ in range(versions):
                name, next_version = struct.unpack_from("<8xII", elf, version_at)
                yield elf[strings + name : elf.index(b"\0", strings + name)]
                version_at += next_version
            library_at += next_library


def glibc_needed(elf: bytes) -> tuple[int, int]:
    matches = (re.match(rb"GLIBC_(\d+)\.(\d+)", version) for version in symbol_versions(elf))
    return max([OLDEST_GLIBC, *((int(match[1]), int(match[2])) for match in matches if match)])


def check_runs_on_lambda(executable: bytes, origin: Path) -> None:
    if not executable.startswith(ELF_64_LITTLE_ENDIAN) or executable[18:20] != struct.pack("<H", EM_X86_64):
        sys.exit(f"{origin} is not built for x86_64 Linux, which the Lambda function runs on. {USE_READY_PACKAGE}")
    major, minor = glibc_needed(executable)
    if (major, minor) > LAMBDA_GLIBC:
        sys.exit(f"{origin} needs glibc {major}.{minor}, which Lambda's provided.al2023 lacks. {USE_READY_PACKAGE}")


def zipped(members: list[Member]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member in members:
            entry = zipfile.ZipInfo(member.name)
            # Unix, whatever the host: otherwise the mode is not read.
            entry.create_system = 3
            entry.external_attr = (stat.S_IFREG | member.mode) << 16
            archive.writestr(entry, member.data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(members: list[Member]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for member in members:
            entry = tarfile.TarInfo(member.name)
            entry.size, entry.mode, entry.mtime = len(member.data), member.mode, EPOCH
            archive.addfile(entry, io.BytesIO(member.data))
    return gzip.compress(buffer.getvalue(), compresslevel=6, mtime=EPOCH)


def lambda_package(drainer: Path) -> bytes:
    executable = drainer.read_bytes()
    check_runs_on_lambda(executable, drainer)
    return zipped([Member("bootstrap", executable, executable=True)])


def ready_package(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        if archive.namelist() != ["bootstrap"]:
            sys.exit(f"{path} must hold one file, `bootstrap`.")
        check_runs_on_lambda(archive.read("bootstrap"), path)
    return path.read_bytes()


def wheel_platform(executable: bytes) -> str:
    machine = platform.machine().lower()
    match platform.system():
        case "Linux":
            major, minor = glibc_needed(executable)
            return f"manylinux_{major}_{minor}_{machine}"
        case "Darwin":
            return f"macosx_11_0_{machine}"
        case "Windows":
            return f"win_{machine}"
        case other:
            sys.exit(f"There is no wheel format for {other}.")


def documents(folder: str, names: list[str]) -> list[Member]:
    return [Member(f"{folder}/{Path(name).name}", (ROOT / name).read_bytes()) for name in names]


def archive(version: str, program: Member, package: bytes) -> Member:
    folder = f"eksmith-{version}-{platform.system()}-{platform.machine()}".lower()
    members = [
        program._replace(name=f"{folder}/{program.name}"),
        Member(f"{folder}/{PACKAGE}", package),
        *documents(folder, [README, *LICENCES]),
    ]
    if platform.system() == "Windows":
        return Member(f"{folder}.zip", zipped(members))
    return Member(f"{folder}.tar.gz", tarred(members))


def record_line(member: Member) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(member.data).digest()).rstrip(b"=").decode()
    return f"{member.name},sha256={digest},{len(member.data)}\n"


def wheel(version: str, licence: str, program: Member, package: bytes) -> Member:
    crate = tomllib.loads((ROOT / "crates/eksmith/Cargo.toml").read_text("utf-8"))["package"]
    # Cargo's 1.0.0-rc.1 is 1.0.0rc1 to Python.
    version = re.sub(r"-([a-z]+)\.?", r"\1", version)
    stem, tag = f"eksmith-{version}", f"py3-none-{wheel_platform(program.data)}"
    metadata = [
        "Metadata-Version: 2.4",
        "Name: eksmith",
        f"Version: {version}",
        f"Summary: {crate['description']}",
        f"License-Expression: {licence}",
        *(f"License-File: {name}" for name in LICENCES),
        "Description-Content-Type: text/markdown",
        "",
        (ROOT / README).read_text("utf-8"),
    ]
    layout = f"Wheel-Version: 1.0\nGenerator: eksmith-xtask\nRoot-Is-Purelib: false\nTag: {tag}\n"
    members = [
        program._replace(name=f"{stem}.data/scripts/{program.name}"),
        Member(f"{stem}.data/data/share/eksmith/{PACKAGE}", package),
        *documents(f"{stem}.dist-info/licenses", LICENCES),
        Member(f"{stem}.dist-info/METADATA", "\n".join(metadata).encode()),
        Member(f"{stem}.dist-info/WHEEL", layout.encode()),
    ]
    record = f"{stem}.dist-info/RECORD"
    listing = "".join(map(record_line, members)) + f"{record},,\n"
    return Member(f"{stem}-{tag}.whl", zipped([*members, Member(record, listing.encode())]))


def build() -> Path:
    # Building one package alone would change the features of the AWS SDK, and compile it again.
    command = ["cargo", "build", "--release", "--locked", "--workspace", "--target-dir", str(TARGET)]
    if subprocess.run([*command, "--bin", "eksmith", "--bin", "eksmith-drainer"], cwd=ROOT).returncode:
        sys.exit("The release build failed.")
    return TARGET / "release"


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask dist", description=__doc__)
    parser.add_argument("--binaries", type=Path, metavar="DIR", help="pack the executables in DIR; build nothing")
    parser.add_argument("--lambda-package", type=Path, metavar="ZIP", help=f"a {PACKAGE} built on x86_64 Linux")
    parser.add_argument("--out", type=Path, metavar="DIR", default=TARGET / "dist", help="default: target/dist")
    options = parser.parse_args()
    if not options.lambda_package and (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        sys.exit(f"This host cannot build the Lambda function. {USE_READY_PACKAGE}")

    package = ready_package(options.lambda_package) if options.lambda_package else None
    binaries: Path = options.binaries or build()
    package = package or lambda_package(binaries / "eksmith-drainer")
    name = "eksmith.exe" if platform.system() == "Windows" else "eksmith"
    program = Member(name, (binaries / name).read_bytes(), executable=True)
    project = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["workspace"]["package"]

    options.out.mkdir(parents=True, exist_ok=True)
    for file in [
        Member(PACKAGE, package),
        archive(project["version"], program, package),
        wheel(project["version"], project["license"], program, package),
    ]:
        (options.out / file.name).write_bytes(file.data)
        print(options.out / file.name)


if __name__ == "__main__":
    try:
        main()
    except (OSError, zipfile.BadZipFile) as error:
        sys.exit(f"Could not pack the release: {error}")
