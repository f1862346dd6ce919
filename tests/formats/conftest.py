import sys
from pathlib import Path

# The pickles name `user_code`, as they would name a module beside a user's script.
sys.path.append(str(Path(__file__).parent))
