"""`labelproof export`: the user's own file again, with the answers applied."""

from dataclasses import replace

from labelproof._util.files import PathLike, output_file
from labelproof.api.output import guarded_file
from labelproof.review.export import Exported, write_export
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import Snapshot


def export(run: PathLike, out: PathLike, data: PathLike | None = None) -> Exported:
    """`run` is a run's folder, or a file that `next` wrote. `data` is the source, if it moved."""
    place = ReviewPaths.required(run)
    snapshot = Snapshot.read(place.snapshot)
    origin = snapshot.origin
    inputs = [origin.source, data, origin.flags, place.table, place.snapshot, place.answers]
    snapshot = snapshot if data is None else replace(snapshot, origin=origin.moved_to(data))
    with guarded_file(out, inputs, output_file) as output:
        assert output.staging is not None
        return write_export(place, snapshot, output.staging)
