package config

// Review holds the settings of the review: waivers, owners and the keeping of reports.
type Review struct{}

func defaultReview() Review { return Review{} }

func (Review) validate() error { return nil }
