import io

import openpyxl
import pytest

from hyperkernels.tables.files.opening import open_table


@pytest.fixture
def cells_of(tmp_path):
    """Reads text, bytes, or rows with merged ranges as a sheet, and gives each column's cells."""

    def cells_of(content, merges=(), **options):
        if isinstance(content, list):
            book = openpyxl.Workbook()
            for row in content:
                book.active.append(row)
            for merge in merges:
                book.active.merge_cells(merge)
            book.save(file := io.BytesIO())
            content = file.getvalue()
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(tmp_path / "data", **options) as source:
            table = source.read(range(len(source.names)))
        return dict(zip(table.names, table.texts(), strict=True))

    return cells_of
