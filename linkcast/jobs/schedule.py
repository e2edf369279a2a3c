"""Which jobs there are, in the order they run at a shared boundary."""

from linkcast.jobs.congestion import MeasuredCongestion
from linkcast.jobs.diagnose import Diagnose
from linkcast.jobs.forecast import ForecastLoads
from linkcast.jobs.link_predictions import PredictLinks
from linkcast.jobs.retrain import Retrain
from linkcast.jobs.run import Job
from linkcast.jobs.score import ScoreForecasts
from linkcast.jobs.staleness import Staleness
from linkcast.jobs.tidy import Tidy
from linkcast.jobs.verdicts import Verdicts
from linkcast.settings import Settings
from linkcast.training.trainers import Trainer


def jobs(settings: Settings, trainer: Trainer) -> list[Job]:
    # Training only starts here, unless this is a replay; then come the quick, urgent ones.
    return [
        Retrain(settings, trainer),
        Diagnose(settings),
        MeasuredCongestion(settings),
        Staleness(settings),
        ForecastLoads(settings),
        Verdicts(settings),
        ScoreForecasts(settings),
        *([PredictLinks(settings)] if settings.link_prediction.enabled else []),
        Tidy(settings),
    ]
