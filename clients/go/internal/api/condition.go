package api

type condition struct {
	Type    string `json:"type"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type conditions []condition

// find gives the zero value if there is none of this type.
func (all conditions) find(kind string) condition {
	for _, it := range all {
		if it.Type == kind {
			return it
		}
	}
	return condition{}
}

func (all conditions) has(kind string) bool { return all.find(kind).Type != "" }
