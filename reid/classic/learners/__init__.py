"""The metric learners, by the name that params.yaml gives them."""

from reid.classic.learners.base import Learner
from reid.classic.learners.euclid import Euclid
from reid.classic.learners.itml import Itml
from reid.classic.learners.kissme import Kissme
from reid.classic.learners.lfda import Lfda
from reid.classic.learners.lmnn import Lmnn
from reid.classic.learners.pcca import Pcca
from reid.classic.learners.sltrl import Sltrl
from reid.classic.learners.xqda import Xqda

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
