"""Small MusicXML scores for tests."""

FORWARD = '<barline><repeat direction="forward"/></barline>'
BACKWARD = '<barline><repeat direction="backward"/></barline>'


def note(name="C4", quarters=1, extra=""):
    pitch = f"<pitch><step>{name[0]}</step><octave>{name[1]}</octave></pitch>"
    return f"<note>{pitch}<duration>{quarters}</duration>{extra}</note>"


def direction(content):
    return f"<direction><direction-type>{content}</direction-type></direction>"


def ending(number, kind):
    return f'<barline><ending number="{number}" type="{kind}"/></barline>'


def xml(parts, entry=""):
    names = "".join(
        f'<score-part id="P{i}"><part-name>{n}</part-name>{entry}</score-part>' for i, n in enumerate(parts)
    )
    bodies = ["".join(f"<measure>{measure}</measure>" for measure in measures) for measures in parts.values()]
    music = "".join(f'<part id="P{i}">{body}</part>' for i, body in enumerate(bodies))
    return f"<score-partwise><part-list>{names}</part-list>{music}</score-partwise>"
