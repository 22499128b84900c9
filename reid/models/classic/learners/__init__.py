"""The metric learners, by the name that params.yaml gives them."""

from reid.models.classic.learners.base import Learner
from reid.models.classic.learners.euclid import Euclid
from reid.models.classic.learners.itml import Itml
from reid.models.classic.learners.kissme import Kissme
from reid.models.classic.learners.lfda import Lfda
from reid.models.classic.learners.lmnn import Lmnn
from reid.models.classic.learners.pcca import Pcca
from reid.models.classic.learners.sltrl import Sltrl
from reid.models.classic.learners.xqda import Xqda

LEARNERS: dict[str, type[Learner]] = {
    "sltrl": Sltrl,
    "xqda": Xqda,
    "kissme": Kissme,
    "euclid": Euclid,
    "itml": Itml,
    "lmnn": Lmnn,
    "pcca": Pcca,
    "lfda": Lfda,
}
