"""One place that pages go to, through Apprise. Its URL may hold a secret, and so is never shown."""

import logging
import re

import apprise

from consumers.notify.wording import Notice
from incdbscan import InputError

# Chat services act on mentions and on <link|label> even in plain text. An invisible space ends that.
CHAT_MARKUP = re.compile(r"<(?=[!@#]|\w+:)|@(?=everyone|here|channel|all\b)", re.IGNORECASE)


class Receiver:
    def __init__(self, url: str, number: int) -> None:
        logging.getLogger("apprise").disabled = True  # it quotes URLs, and what their servers answer
        self._apprise = apprise.Apprise()
        # Apprise knows the web addresses of some services. Any other is a webhook that takes JSON.
        if not (self._apprise.add([url]) or self._apprise.add([re.sub(r"^http(?=s?://)", "json", url)])):
            raise InputError(f"--to number {number} is neither a web address nor a complete Apprise URL")
        self.name = f"{number} ({self._apprise[0].service_name})"

    def send(self, notice: Notice) -> bool:
        body = CHAT_MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", notice.body)
        return bool(
            self._apprise.notify(body, notice.title, apprise.NotifyType.WARNING, apprise.NotifyFormat.TEXT)
        )
