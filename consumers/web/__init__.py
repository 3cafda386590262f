"""ClusterLog results into self-contained HTML pages."""

from consumers.errors import import_extra

import_extra("jinja2", "report")
import_extra("plotly", "report")
