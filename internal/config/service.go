package config

// Service holds the settings of serve.
type Service struct {
	Schedule string `yaml:"schedule" doc:"When serve runs: a cron expression, in UTC unless it starts with CRON_TZ=. Default 0 2 * * *."`
}

func defaultService() Service { return Service{Schedule: "0 2 * * *"} }

func (Service) validate() error { return nil }
