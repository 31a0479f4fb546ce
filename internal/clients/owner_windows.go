package clients

import (
	"io/fs"
	"os"
)

// keepOwner has nothing to do, as a new file takes the rights of its folder.
func keepOwner(*os.File, fs.FileInfo) {}
