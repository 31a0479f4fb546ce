package config

// Check returns the settings that file would give if it held data.
func Check(file string, data []byte) (*Config, error) {
	config, err := Default()
	if err != nil {
		return nil, err
	}
	usual := config.Paths.Config
	config.Paths.Config = file
	if err := parse(data, config, usual); err != nil {
		return nil, invalid(err, "%v", err)
	}
	return config, nil
}

// CheckSyntax says where data is not JSON with comments, and how to mend it. It quotes none of it.
func CheckSyntax(file string, data []byte) error {
	if _, err := (&reader{file: file}).parse(data); err != nil {
		return invalid(err, "%v", err)
	}
	return nil
}

// Home returns the user's home folder.
func Home() (string, error) { return homeFolder() }
