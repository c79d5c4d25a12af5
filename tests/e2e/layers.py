"""Container images, written byte by byte."""
import gzip
import hashlib
import io
import json
import tarfile

KINDS = {"folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE, "hard": tarfile.LNKTYPE}


def entry(name, contents=b"", kind=None, **properties):
    member = tarfile.TarInfo(name)
    member.type, member.size, member.mode = KINDS.get(kind, tarfile.REGTYPE), len(contents), 0o755
    for key, value in properties.items():
        setattr(member, key, value)
    return member, contents


def pack(*entries):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for member, contents in entries:
            archive.addfile(member, io.BytesIO(contents))
    return packed.getvalue()


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def write_layout(folder, layers, architecture="amd64", unpacked=None, **config):
    """Gives the manifest's digest. `unpacked` is what the configuration says that the layers are."""
    (folder / "blobs/sha256").mkdir(parents=True)

    def add(kind, data):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        (folder / "blobs" / digest(data).replace(":", "/")).write_bytes(data)
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest(data), "size": len(data)}

    manifest = add("manifest.v1+json", {
        "schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "layers": [add("layer.v1.tar+gzip", gzip.compress(layer, 1)) for layer in layers],
        "config": add("config.v1+json", {"os": "linux", "architecture": architecture, "config": config,
                                         "rootfs": {"type": "layers", "diff_ids": list(map(digest, unpacked or layers))}})})
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [manifest]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return manifest["digest"]
