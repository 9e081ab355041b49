"""Writing a model as an object file."""


class SavedModelExportArchive:
    pass
