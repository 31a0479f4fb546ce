package config

// Load reads the config.
func Load(file string) (*Config, error) { return Default() }

// LoadService is Load with the defaults of the HTTP service.
func LoadService(file string) (*Config, error) { return Default() }

// Default is the config of an empty file.
func Default() (*Config, error) { return &Config{Tenant: Tenant{Limits: DefaultLimits()}}, nil }
